"""The campaigns' list, and a campaign's page with its buttons."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, path

from campaigns.admin import page_context, questions, series, testers_form, upcoming
from campaigns.admin.form_pages import RUN, FormPages
from campaigns.checking import previews
from campaigns.managing import approval, editing, lifecycle
from campaigns.models import Campaign, PauseReason, State
from campaigns.sending import progress
from campaigns.sending.progress import delivery_pages
from notifier.admin import action_log, groups, sidebar
from notifier.admin.buttons import Button, Caveat, button, unless_refused
from notifier.api import exports
from notifier.exports.formats import SPREADSHEET

_can_retry = unless_refused(questions.check_retry)


def _now(campaign: Campaign) -> str:
    if campaign.pause_reason == PauseReason.APPROVAL:
        return Caveat("The campaign waits for approval.")
    is_on = campaign.state in (State.SCHEDULED, State.RUNNING)
    if is_on and (stalls := page_context.stalls_of(campaign)):
        return Caveat(f"The campaign is {campaign.state}, but held up. {' '.join(stalls)}")
    return f"The campaign is {campaign.state}."


def _can_be_reworded(campaign: Campaign) -> bool:
    if campaign.state == State.FINISHED:
        return _can_retry(campaign)
    return "templates" in editing.changeable(campaign)


@admin.register(Campaign)
class CampaignAdmin(FormPages):
    list_display = ["name", "standing", "goes", "channel", "sent"]
    list_before_template = "admin/campaigns/upcoming_link.html"
    list_filter = ["state", "channel", series.RepeatFilter]
    list_select_related = ["type"]
    list_per_page = 25
    search_fields = ["name"]
    ordering = ["-pk"]

    @button(
        "Start",
        permission=RUN,
        when=lambda campaign: campaign.state == State.DRAFT,
        confirm=questions.start,
        tone="primary",
    )
    def start(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.start(campaign.pk, author=action_log.actor(request)))

    @button(
        "Pause",
        permission=RUN,
        when=lambda campaign: campaign.state in (State.SCHEDULED, State.RUNNING),
        tone="primary",
        in_rows=True,
        in_bulk=True,
    )
    def pause(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.pause(campaign.pk, author=action_log.actor(request)))

    @button(
        "Resume",
        permission=RUN,
        when=questions.is_resumable,
        warn=questions.resume,
        tone="primary",
        in_rows=True,
        in_bulk=True,
    )
    def resume(self, request: HttpRequest, campaign: Campaign) -> str:
        author = action_log.actor(request)
        return _now(lifecycle.resume(campaign.pk, author=author, may_approve=False))

    @button(
        "Approve sending",
        permission=RUN,
        when=unless_refused(approval.check_awaited),
        confirm=questions.approve,
        tone="primary",
        in_rows=True,
    )
    def approve_sending(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.approve(campaign.pk, author=action_log.actor(request)))

    @button(
        "Approve the rest",
        permission=RUN,
        when=lambda campaign: campaign.pause_reason == PauseReason.FIRST_WAVE,
        confirm=questions.approve_rest,
        form=questions.ApprovalForm,
        initial=questions.approval_initial,
        tone="primary",
        in_rows=True,
    )
    def approve(self, request: HttpRequest, campaign: Campaign, **asked: Any) -> str:
        return _now(lifecycle.resume(campaign.pk, author=action_log.actor(request), **asked))

    @button(
        "Retry the failed",
        permission=RUN,
        when=_can_retry,
        confirm=questions.retry,
    )
    def retry_failed(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.retry_failed(campaign.pk, author=action_log.actor(request)))

    @button(
        "Send a test",
        permission=RUN,
        when=lambda campaign: not campaign.ended_at,
        form=testers_form.TestForm,
    )
    def test(self, request: HttpRequest, campaign: Campaign, **asked: Any) -> str:
        previews.send_test(campaign, author=action_log.actor(request), **asked)
        return testers_form.outcome(campaign, asked["user_ids"])

    @button(
        "Download deliveries",
        permission="campaigns.view_campaign",
        when=lambda campaign: bool(campaign.notification_id),
    )
    def download(self, request: HttpRequest, campaign: Campaign) -> HttpResponseBase:
        return exports.download(delivery_pages(campaign), f"campaign-{campaign.pk}", SPREADSHEET)

    @button(
        "Cancel campaign",
        permission=RUN,
        when=lambda campaign: not campaign.ended_at,
        confirm="Nothing more will go out, and this cannot be undone.",
        tone="danger",
        in_bulk=True,
    )
    def cancel(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.cancel(campaign.pk, author=action_log.actor(request)))

    @button(
        "Withdraw",
        permission=RUN,
        when=lambda campaign: lifecycle.withdrawable(campaign).exists(),
        confirm="It leaves every inbox, and nothing more will go out. This cannot be undone.",
        tone="danger",
    )
    def withdraw(self, request: HttpRequest, campaign: Campaign) -> str:
        lifecycle.cancel(campaign.pk, author=action_log.actor(request), withdraw=True)
        return "The campaign is withdrawn from every inbox."

    @admin.display(description="State", ordering="state")
    def standing(self, campaign: Campaign) -> str:
        return page_context.state_badge(campaign)

    @admin.display(ordering=upcoming.START)
    def goes(self, campaign: Campaign) -> str:
        return page_context.start(campaign)

    def sent(self, campaign: Any) -> str:
        return page_context.sent_so_far(campaign, campaign.people)

    def offers(self, request: HttpRequest, subject: Any, button: Button) -> bool:
        is_own = subject.requested_by == action_log.actor(request)
        if is_own and button.name == "approve_sending":
            return False
        return super().offers(request, subject, button)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.upcoming_view)
        return [path("upcoming/", view, name=self._url_name("upcoming")), *super().get_urls()]

    def upcoming_view(self, request: HttpRequest) -> HttpResponseBase:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        days = upcoming.by_day()
        return self.page(request, "admin/campaigns/upcoming.html", title="Coming up", days=days)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        counts = progress.at_a_glance(page.result_list)
        for campaign in page.result_list:
            campaign.people = counts[campaign.pk]
        return page

    def change_view(self, request: HttpRequest, object_id: str, **_: Any) -> HttpResponseBase:
        campaign = self.subject(request, object_id)
        context = page_context.plan(campaign) | page_context.live_context(campaign)
        context |= series.context(campaign)
        # A refresh takes only the live parts, so it can do without a sample of the audience.
        if request.headers.get("Sec-Fetch-Dest") != "empty":
            context |= page_context.preview_context(
                campaign, request.GET.get("as", "").replace("\0", "").strip()
            )
        return self.page(
            request,
            "admin/campaigns/campaign.html",
            title=campaign.name,
            original=campaign,
            buttons=self.render_buttons(request, campaign),
            can_edit=self.has_change_permission(request, campaign) and _can_be_reworded(campaign),
            can_copy=self.has_add_permission(request),
            **context,
        )


groups.grant(
    groups.MARKETING, *(f"campaigns.{verb}_campaign" for verb in ("view", "add", "change", "run"))
)
sidebar.add(sidebar.MARKETING, Campaign, icon="campaign", order=10)
