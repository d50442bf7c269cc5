"""Suppressed addresses, also those that belong to nobody any more."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from notifier.admin import groups, sidebar, theme
from notifier.admin.base import LargeTableAdmin
from notifier.admin.buttons import button
from notifier.admin.support import search
from notifier.admin.uploads import UploadForm, upload_page
from notifier.imports import uploads
from notifier.models import Suppression
from notifier.people import suppressions
from notifier.people.preferences import UNSUBSCRIBE

WARNING = (
    "Lift it only if the address works again, or its owner has asked you to. "
    "A phone number that replied STOP stays blocked by its carrier until it replies START."
)
FOR_THE_RECORD = "For the record, such as a ticket number."


class LiftForm(theme.Form):
    why = forms.CharField(max_length=200, help_text=FOR_THE_RECORD)


class SuppressionsForm(UploadForm):
    file = forms.FileField(
        help_text="CSV or JSON Lines of up to 2 GB, .xlsx or .ods, with an address, email or phone "
        "column."
    )
    target = forms.ChoiceField(
        label="Cause",
        choices=[
            ("", "As the cause column says"),
            *Suppression.Cause.choices,
            (UNSUBSCRIBE, "Unsubscribed from marketing"),
        ],
        required=False,
        help_text="For rows that give none.",
    )


def what_it_stops(suppression: Suppression) -> str:
    if suppression.sender == Suppression.EVERY_SENDER:
        return "everything"
    own = f", and everything from {suppression.sender}" if suppression.sender else ""
    return f"optional types{own}"


def lift(suppression: Suppression, why: str, addresses: Iterable[str] = ()) -> str:
    suppressions.lift(Suppression.objects.filter(pk=suppression.pk), addresses)
    channel, cause = suppression.get_channel_display(), suppression.get_cause_display()
    return f"Lifted the suppression ({channel}, {cause}). Reason: {why}"


@admin.register(Suppression)
class SuppressionAdmin(LargeTableAdmin):
    list_display = ["address", "channel", "cause", "stops", "created_at"]
    fields = [*list_display, "digest"]
    search_fields = ["digest"]
    search_help_text = "A whole email address or phone number"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("notifier.add_suppression")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        explanation = (
            "A dead_address gets nothing more, not even login codes. A complaint or a stop ends "
            "all types that can be switched off, and an unsubscribe ends marketing. Suppressions "
            "are lifted one at a time."
        )
        return upload_page(
            self,
            request,
            SuppressionsForm,
            kind=uploads.SUPPRESSIONS,
            title="Import suppressions",
            explanation=explanation,
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Suppression], search_term: str
    ) -> tuple[QuerySet[Suppression], bool]:
        if not search_term:
            return queryset, False
        covering = suppressions.covering(search.spellings(search_term))
        return queryset.filter(pk__in=list(covering.values_list("pk", flat=True))), False

    @admin.display(description="Address (kept as a hash)")
    def address(self, suppression: Suppression) -> str:
        return f"{suppression.digest[:12]}…"

    def stops(self, suppression: Suppression) -> str:
        return what_it_stops(suppression).capitalize()

    @button(
        "Lift",
        permission="notifier.delete_suppression",
        confirm=WARNING,
        form=LiftForm,
        in_rows=True,
    )
    def lift(self, request: HttpRequest, suppression: Suppression, why: str) -> str:
        return lift(suppression, why)


groups.grant(groups.SUPPORT, "notifier.view_suppression", "notifier.delete_suppression")
sidebar.add(sidebar.SUPPORT, Suppression, icon="block", order=30)
