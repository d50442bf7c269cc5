"""The pages on which a campaign is written, copied and edited."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from campaigns.admin import shown
from campaigns.admin.audience_form import AudienceForm
from campaigns.admin.forms import CampaignForm
from campaigns.checking import estimates
from campaigns.managing import editing
from notifier.admin import action_log, base
from notifier.codes import Channel

_UNKNOWN_IDS_SHOWN = 10


class FormPages(base.Admin):
    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("reach/", guarded(require_POST(self.reach_view)), name=self._url_name("reach")),
            path("<int:pk>/edit/", guarded(self.edit_view), name=self._url_name("edit")),
            path("<int:pk>/copy/", guarded(self.copy_view), name=self._url_name("copy")),
            *super().get_urls(),
        ]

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
            context |= shown.condition_tallies(given["audience"]) | shown.reach(
                estimates.reach(sample, given["type"], Channel(given["channel"]))
            )
        return render(request, "admin/campaigns/reach.html", context)
