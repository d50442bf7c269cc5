"""The pages on which a campaign is written, copied and edited."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from campaigns.admin import page_context, questions
from campaigns.admin.audience_form import AudienceForm
from campaigns.admin.forms import CampaignForm
from campaigns.checking import estimates
from campaigns.managing import editing
from campaigns.models import State
from campaigns.targeting import segments
from notifier.admin import action_log, base
from notifier.codes import Channel

RUN = "campaigns.run_campaign"
_UNKNOWN_IDS_SHOWN = 10


class FormPages(base.Admin):
    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("reach/", guarded(require_POST(self.reach_view)), name=self._url_name("reach")),
            path("lists/", guarded(self.lists_view), name=self._url_name("lists")),
            path("<int:pk>/edit/", guarded(self.edit_view), name=self._url_name("edit")),
            path("<int:pk>/copy/", guarded(self.copy_view), name=self._url_name("copy")),
            *super().get_urls(),
        ]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # No Start follows the edit of a started campaign, so the edit itself decides what is sent.
        may_send = obj is None or obj.state == State.DRAFT or request.user.has_perm(RUN)
        return may_send and super().has_change_permission(request, obj)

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

    @transaction.atomic
    def edit_view(self, request: HttpRequest, pk: int) -> HttpResponseBase:
        campaign = self.subject(request, pk)
        if request.method == "POST":
            segments.hold()
            campaign = self.lock(campaign)
        if not self.has_change_permission(request, campaign):
            raise PermissionDenied
        if request.method != "POST" and "templates" not in editing.changeable(campaign):
            advice = " Pause it first." if campaign.state == State.RUNNING else ""
            messages.error(request, f"A {campaign.state} campaign cannot be edited.{advice}")
            return HttpResponseRedirect(self.url("change", pk))
        return self._form_view(request, CampaignForm(request.POST or None, campaign=campaign))

    def _form_view(self, request: HttpRequest, form: CampaignForm) -> HttpResponseBase:
        campaign, warnings = form.campaign, []
        with transaction.atomic():
            if form.is_valid() and (saved := form.save(action_log.actor(request))):
                warnings = questions.after_edit(saved.campaign, saved.changed)
                if set(warnings) <= set(request.POST.getlist("warned")):
                    return self._report(request, form, saved)
                # The edit was only tried, to see what it would do.
                transaction.set_rollback(True)
        return self.page(
            request,
            "admin/campaigns/form.html",
            title=f"Edit: {campaign}" if campaign else "New campaign",
            original=campaign,
            form=form,
            warnings=warnings,
            way_back=self.url("change", campaign.pk) if campaign else self.url("changelist"),
        )

    def _report(
        self, request: HttpRequest, form: CampaignForm, saved: editing.Saved
    ) -> HttpResponseBase:
        if form.campaign and not saved.changed:
            messages.info(request, "Nothing was changed.")
        else:
            if not saved.is_repeat:
                self.record(request, saved.campaign, "Edited" if form.campaign else "Created")
            messages.success(request, "Saved." if form.campaign else "Saved as a draft.")
        if unknown := saved.unknown_user_ids:
            some = ", ".join(unknown[:_UNKNOWN_IDS_SHOWN])
            messages.warning(request, f"Ids of no user were left out ({len(unknown):,}): {some}")
        return HttpResponseRedirect(self.url("change", saved.campaign.pk))

    def lists_view(self, request: HttpRequest) -> HttpResponseBase:
        """Return the current choices of list, for a form that is open while one is uploaded."""
        self._check_may_write(request)
        return render(request, "admin/campaigns/list_choices.html", {"form": AudienceForm()})

    def _check_may_write(self, request: HttpRequest) -> None:
        if not (self.has_add_permission(request) or self.has_change_permission(request)):
            raise PermissionDenied

    def reach_view(self, request: HttpRequest) -> HttpResponseBase:
        self._check_may_write(request)
        form = AudienceForm(request.POST)
        context: dict[str, Any] = {"form": form}
        if form.is_valid():
            given = form.cleaned_data
            sample = editing.sample_of(given["audience"])
            context |= page_context.condition_tallies(given["audience"]) | page_context.reach(
                estimates.reach(sample, given["type"], Channel(given["channel"]))
            )
        return render(request, "admin/campaigns/reach.html", context)
