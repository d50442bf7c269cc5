"""The campaigns' list, page and form, and their panel on the front page."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from campaigns.admin import shown
from campaigns.admin.forms import AudienceForm, CampaignForm, TestForm
from campaigns.checking import estimates, previews
from campaigns.managing import editing, lifecycle
from campaigns.models import UNDER_WAY, Campaign, PauseReason, State
from campaigns.sending import progress, retrying
from campaigns.sending.exports import deliveries
from notifier.admin import action_log, base, display, front_page, groups, sidebar
from notifier.admin.buttons import button
from notifier.api import exports
from notifier.codes import Channel
from notifier.exports.formats import SPREADSHEET
from notifier.fanout.counts import Counts

_RUN = "campaigns.run_campaign"
_CHANGE = "campaigns.change_campaign"
_ON_FRONT_PAGE = 10
_UNKNOWN_IDS_SHOWN = 10


def _needs_approval(campaign: Campaign) -> bool:
    return campaign.pause_reason == PauseReason.FIRST_WAVE


def _has_failures_to_retry(campaign: Campaign) -> bool:
    at_rest = campaign.state in (State.PAUSED, State.FINISHED)
    return at_rest and bool(campaign.notification_id and retrying.worth_it(campaign))


def _rest_question(campaign: Campaign) -> str:
    return f"It will go to the remaining {progress.counts(campaign).pending:,} people."


def _now(campaign: Campaign) -> str:
    return f"The campaign is {campaign.state}."


@admin.register(Campaign)
class CampaignAdmin(base.Admin):
    list_display = ["name", "standing", "channel", "sent", "created"]
    list_filter = ["state", "channel"]
    list_per_page = 25
    search_fields = ["name"]
    ordering = ["-pk"]

    @button(
        "Start",
        permission=_RUN,
        when=lambda campaign: campaign.state == State.DRAFT,
        confirm=shown.start_question,
        tone="primary",
    )
    def start(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.start(campaign.pk, author=action_log.actor(request)))

    @button(
        "Pause",
        permission=_RUN,
        when=lambda campaign: campaign.state in (State.SCHEDULED, State.RUNNING),
        tone="primary",
        in_rows=True,
        in_bulk=True,
    )
    def pause(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.pause(campaign.pk, author=action_log.actor(request)))

    @button(
        "Resume",
        permission=_RUN,
        when=lambda campaign: campaign.state == State.PAUSED and not _needs_approval(campaign),
        tone="primary",
        in_rows=True,
        in_bulk=True,
    )
    def resume(self, request: HttpRequest, campaign: Campaign) -> str:
        author = action_log.actor(request)
        return _now(lifecycle.resume(campaign.pk, author=author, may_approve=False))

    @button(
        "Approve the rest",
        permission=_RUN,
        when=_needs_approval,
        confirm=_rest_question,
        tone="primary",
        in_rows=True,
    )
    def approve(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.resume(campaign.pk, author=action_log.actor(request)))

    @button(
        "Retry the failed",
        permission=_RUN,
        when=_has_failures_to_retry,
        confirm=lambda campaign: (
            f"It will be tried again for {retrying.worth_it(campaign):,} "
            "people. Addresses that are dead or have bounced are left alone."
        ),
    )
    def retry_failed(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.retry_failed(campaign.pk, author=action_log.actor(request)))

    @button(
        "Send a test",
        permission=_RUN,
        when=lambda campaign: not campaign.ended_at,
        form=TestForm,
    )
    def test(self, request: HttpRequest, campaign: Campaign, **asked: Any) -> str:
        previews.send_test(campaign, author=action_log.actor(request), **asked)
        return "The test is on its way, unless they have unsubscribed or have no address."

    @button(
        "Download deliveries",
        permission="campaigns.view_campaign",
        when=lambda campaign: bool(campaign.notification_id),
    )
    def download(self, request: HttpRequest, campaign: Campaign) -> HttpResponseBase:
        return exports.download(deliveries(campaign), f"campaign-{campaign.pk}", SPREADSHEET)

    @button(
        "Cancel campaign",
        permission=_RUN,
        when=lambda campaign: not campaign.ended_at,
        confirm="Nothing more will go out, and this cannot be undone.",
        tone="danger",
        in_bulk=True,
    )
    def cancel(self, request: HttpRequest, campaign: Campaign) -> str:
        return _now(lifecycle.cancel(campaign.pk, author=action_log.actor(request)))

    @admin.display(description="State", ordering="state")
    def standing(self, campaign: Campaign) -> str:
        return shown.state_badge(campaign)

    def sent(self, campaign: Any) -> str:
        return _progress(campaign, campaign.people)

    @admin.display(ordering="pk")
    def created(self, campaign: Campaign) -> str:
        return render_to_string("admin/campaigns/created.html", {"campaign": campaign})

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        counts = progress.at_a_glance(page.result_list)
        for campaign in page.result_list:
            campaign.people = counts[campaign.pk]
        return page

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("reach/", guarded(require_POST(self.reach_view)), name=self._url_name("reach")),
            path("<int:pk>/edit/", guarded(self.edit_view), name=self._url_name("edit")),
            path("<int:pk>/copy/", guarded(self.copy_view), name=self._url_name("copy")),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, object_id: str, **_: Any) -> HttpResponseBase:
        campaign = self.subject(request, object_id)
        context = shown.plan(campaign) | shown.standing(campaign)
        # A refresh takes only the live parts, so it can do without a sample of the audience.
        if request.headers.get("Sec-Fetch-Dest") != "empty":
            context |= shown.outlook(campaign, request.GET.get("as", "").replace("\0", "").strip())
        return self.page(
            request,
            "admin/campaigns/campaign.html",
            title=campaign.name,
            original=campaign,
            buttons=self.render_buttons(request, campaign),
            can_edit=request.user.has_perm(_CHANGE) and "templates" in editing.changeable(campaign),
            can_copy=self.has_add_permission(request),
            **context,
        )

    def add_view(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self._form_view(request, CampaignForm(request.POST or None))

    def copy_view(self, request: HttpRequest, pk: int) -> HttpResponseBase:
        if not self.has_add_permission(request):
            raise PermissionDenied
        model = self.subject(request, pk)
        model.name, model.send_at = f"Copy of {model.name}"[:200], None
        model.local_time = model.expires_at = None
        return self._form_view(request, CampaignForm(request.POST or None, model=model))

    def edit_view(self, request: HttpRequest, pk: int) -> HttpResponseBase:
        if not self.has_change_permission(request):
            raise PermissionDenied
        campaign = self.subject(request, pk)
        if request.method != "POST" and "templates" not in editing.changeable(campaign):
            messages.error(request, f"A {campaign.state} campaign cannot be edited.")
            return HttpResponseRedirect(self.url("change", pk))
        return self._form_view(request, CampaignForm(request.POST or None, campaign=campaign))

    def _form_view(self, request: HttpRequest, form: CampaignForm) -> HttpResponseBase:
        campaign = form.campaign
        if form.is_valid() and (saved := form.save(action_log.actor(request))):
            self.record(request, saved.campaign, "Edited" if campaign else "Created")
            messages.success(request, "Saved." if campaign else "Saved as a draft.")
            if unknown := saved.unknown_user_ids:
                some = ", ".join(unknown[:_UNKNOWN_IDS_SHOWN])
                messages.warning(request, f"Left out {len(unknown):,} ids of no user: {some}")
            return HttpResponseRedirect(self.url("change", saved.campaign.pk))
        return self.page(
            request,
            "admin/campaigns/form.html",
            title=f"Edit: {campaign}" if campaign else "New campaign",
            original=campaign,
            form=form,
            way_back=self.url("change", campaign.pk) if campaign else self.url("changelist"),
        )

    def reach_view(self, request: HttpRequest) -> HttpResponseBase:
        if not (self.has_add_permission(request) or self.has_change_permission(request)):
            raise PermissionDenied
        form = AudienceForm(request.POST)
        context: dict[str, Any] = {"form": form}
        if form.is_valid():
            given = form.cleaned_data
            sample = editing.sample_of(given["audience"])
            context |= shown.reach(
                estimates.reach(sample, given["type"], Channel(given["channel"]))
            )
        return render(request, "admin/campaigns/reach.html", context)


def _progress(campaign: Campaign, people: Counts) -> str:
    context = {"campaign": campaign, "counts": people, "bar": shown.bar(people)}
    return render_to_string("admin/campaigns/sent.html", context)


@front_page.panel(
    "Campaigns",
    "admin/campaigns/panel.html",
    permission="campaigns.view_campaign",
    order=70,
    wide=True,
)
def latest_campaigns(request: HttpRequest) -> dict[str, Any]:
    newest = Campaign.objects.order_by("-pk")
    campaigns = list(newest.filter(state__in=UNDER_WAY)[: 5 * _ON_FRONT_PAGE])
    campaigns += newest.exclude(state__in=UNDER_WAY)[: max(0, _ON_FRONT_PAGE - len(campaigns))]
    counts = progress.at_a_glance(campaigns)
    pages: Any = admin.site.get_model_admin(Campaign)
    rows = [
        {
            "link": display.link(campaign),
            "badge": shown.state_badge(campaign),
            "channel": campaign.get_channel_display(),
            "sent": _progress(campaign, counts[campaign.pk]),
            "buttons": pages.render_buttons(request, campaign, "pause", "resume", "approve"),
        }
        for campaign in campaigns
    ]
    return {"campaigns": rows, "can_add": pages.has_add_permission(request)}


groups.grant(groups.MARKETING, "campaigns.view_campaign", "campaigns.add_campaign", _CHANGE, _RUN)
sidebar.add(sidebar.MARKETING, Campaign, icon="campaign", order=10)
