"""Segments' list, and the page on which one is written and its people are shown."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from campaigns.admin import conditions_field, page_context
from campaigns.admin.form_pages import RUN
from campaigns.checking import condition_counts, estimates
from campaigns.managing import segment_changes
from campaigns.models import Segment, State
from campaigns.targeting import conditions, segments
from campaigns.targeting.conditions import Condition
from campaigns.targeting.selection import Sample, Selection
from notifier.admin import action_log, base, display, groups, sidebar, theme, versions
from notifier.admin.buttons import button
from notifier.errors import Refusal
from notifier.models import Recipient
from notifier.validation import values

_PEOPLE_SHOWN = 5


class FilterForm(theme.Form):
    conditions = conditions_field.ConditionsField()

    def clean_conditions(self) -> list[Condition]:
        if not (rows := self.cleaned_data["conditions"]):
            raise forms.ValidationError("Give at least one condition.")
        return list(conditions_field.read(rows))


class SegmentForm(FilterForm):
    key = forms.CharField(label="Name", help_text="Such as lapsed-depositors. It cannot change.")

    def __init__(self, data: Any, segment: Segment | None) -> None:
        super().__init__(data)
        self.segment = segment
        if segment:
            self.initial = {"conditions": conditions_field.as_rows(segment.conditions)}
            del self.fields["key"]
            versions.guard(self, {"Conditions": conditions.describe_all(segment.conditions)})

    def clean_key(self) -> str:
        try:
            key = values.identifier(self.cleaned_data["key"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        if Segment.objects.filter(key=key).exists():
            raise forms.ValidationError("A segment has this name. Choose another.")
        return key

    def save(self, request: HttpRequest) -> Segment | None:
        """Save the segment. If that is refused, return None and leave the error on the form."""
        try:
            return segment_changes.save(
                self.segment.key if self.segment else self.cleaned_data["key"],
                self.cleaned_data["conditions"],
                author=action_log.actor(request),
                may_run=request.user.has_perm(RUN),
            )
        except Refusal as refusal:
            self.add_error(None, refusal.detail)
            return None


def _delete_question(segment: Segment) -> str:
    segment_changes.check_unused(segment.key)
    return "The segment goes for good. Its people stay, and so do the campaigns that went to it."


@admin.register(Segment)
class SegmentAdmin(base.Admin):
    list_display = ["key", "described", "people", "updated_at"]
    list_per_page = 20
    search_fields = ["key"]
    ordering = ["key"]

    @button(
        "Delete", permission="campaigns.delete_segment", confirm=_delete_question, tone="danger"
    )
    def remove(self, request: HttpRequest, segment: Segment) -> str:
        segment_changes.delete(segment.key)
        return "Deleted."

    @admin.display(description="Conditions")
    def described(self, segment: Segment) -> str:
        return conditions.describe_all(segment.conditions)

    def people(self, segment: Segment) -> str:
        return _size(Selection(filter=segment.conditions).sample(None))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lock(self, subject: Any) -> Any:
        segments.lock()
        return super().lock(subject)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.people_view))
        return [path("people/", view, name=self._url_name("people")), *super().get_urls()]

    def add_view(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self._form_view(request, None, may_save=True)

    def change_view(self, request: HttpRequest, object_id: str, **_: Any) -> HttpResponseBase:
        segment = self.subject(request, object_id)
        return self._form_view(request, segment, may_save=self.has_change_permission(request))

    @transaction.atomic
    def _form_view(
        self, request: HttpRequest, segment: Segment | None, *, may_save: bool
    ) -> HttpResponseBase:
        if request.method == "POST":
            if not may_save:
                raise PermissionDenied
            segments.lock()
            segment = segment and self.lock(segment)
        form = SegmentForm(request.POST or None, segment)
        if form.is_valid() and (saved := form.save(request)):
            self.record(request, saved, "Edited" if segment else "Created")
            messages.success(request, "Saved.")
            return HttpResponseRedirect(self.url("change", saved.pk))
        return self.page(
            request,
            "admin/campaigns/segment.html",
            title=segment.key if segment else "New segment",
            original=segment,
            form=form,
            may_save=may_save,
            **(self._about(request, segment) if segment else {}),
        )

    def _about(self, request: HttpRequest, segment: Segment) -> dict[str, Any]:
        followers = list(segment_changes.followers(segment.key).select_related("type"))
        shown = followers if request.user.has_perm("campaigns.view_campaign") else []
        return _people(request, segment.conditions) | {
            "described": self.described(segment),
            "buttons": self.render_buttons(request, segment),
            "followers": [(display.link(each), page_context.state_badge(each)) for each in shown],
            "is_in_use": any(each.state != State.DRAFT for each in followers),
        }

    def people_view(self, request: HttpRequest) -> HttpResponseBase:
        """Count the people of conditions that are still being typed."""
        if not (self.has_add_permission(request) or self.has_change_permission(request)):
            raise PermissionDenied
        form = FilterForm(request.POST)
        found = _people(request, form.cleaned_data["conditions"]) if form.is_valid() else {}
        return render(request, "admin/campaigns/segment_people.html", found | {"form": form})


def _size(sample: Sample) -> str:
    if not sample.tells_size:
        return f"Probably under {sample.likely_bound:,}"
    return f"{'' if sample.exact else '≈'}{estimates.size(sample):,}"


def _people(request: HttpRequest, filter: list[Condition]) -> dict[str, Any]:
    sample = Selection(filter=filter).sample(None)
    # Whoever sees campaigns also sees user ids, in their previews and their deliveries.
    may_open = request.user.has_perm("notifier.view_recipient")
    may_see = may_open or request.user.has_perm("campaigns.view_campaign")
    some = Recipient.objects.filter(pk__in=sample.keys[-_PEOPLE_SHOWN:] if may_see else [])
    return {
        "size": _size(sample),
        "people": [
            display.link(person, person.user_id) if may_open else person.user_id
            for person in some.order_by("pk")
        ],
        "tallies": condition_counts.count(filter, Selection().sample(None)),
    }


groups.grant(
    groups.MARKETING,
    *(f"campaigns.{action}_segment" for action in ("view", "add", "change", "delete")),
)
sidebar.add(sidebar.MARKETING, Segment, icon="filter_alt", order=25)
