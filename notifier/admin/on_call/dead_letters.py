"""Deliveries that wait for a person: those out of attempts, and those whose fate is unknown."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html_join

from notifier.admin import action_log, display, groups, sidebar, theme
from notifier.admin.base import LargeTableAdmin
from notifier.admin.buttons import button
from notifier.admin.support import sentences, timeline
from notifier.codes import Status
from notifier.delivery_keys import public_id
from notifier.errors import Conflict
from notifier.models import DeadLetter, Event, Notification, Recipient
from notifier.sending import dead_letters

_PERMISSION = "notifier.change_deadletter"


class OutcomeFilter(admin.SimpleListFilter):
    title = "outcome"
    parameter_name = "outcome"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(status.code, status.label) for status in (Status.FAILED, Status.UNKNOWN)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        status = {"failed": Status.FAILED, "unknown": Status.UNKNOWN}.get(self.value() or "")
        return queryset.filter(status=status) if status else queryset


class SettleForm(theme.Form):
    arrived = forms.TypedChoiceField(
        label="What did you find out?",
        choices=[("yes", "It arrived"), ("no", "It did not arrive")],
        coerce=lambda answer: answer == "yes",
        widget=forms.RadioSelect,
    )


def _is_alive(letter: Any) -> bool:
    return bool(letter.expires_at and letter.expires_at > timezone.now())


@admin.register(DeadLetter)
class DeadLetterAdmin(LargeTableAdmin):
    list_display = ["since", "outcome", "type", "channel", "user", "why", "expires"]
    fields = [*list_display[:5], "notification", "expires", "attempts"]
    list_filter = [OutcomeFilter]

    def get_queryset(self, request: HttpRequest) -> QuerySet[DeadLetter]:
        notification = Notification.objects.filter(pk=OuterRef("notification_id"))
        person = Recipient.objects.filter(pk=OuterRef("recipient_id"))
        return (
            super()
            .get_queryset(request)
            .annotate(
                type_key=Subquery(notification.values("type__key")),
                expires_at=Subquery(notification.values("expires_at")),
                user_id=Subquery(person.values("user_id")),
            )
        )

    def record(self, request: HttpRequest, subject: Any, what: str) -> None:
        super().record(request, subject, f"{what} ({self.notification(subject)})")

    def since(self, letter: DeadLetter) -> str:
        return display.when(letter.created_at)

    def outcome(self, letter: DeadLetter) -> str:
        return timeline.status_badge(letter.status)

    def type(self, letter: Any) -> str:
        return letter.type_key

    def user(self, letter: Any) -> str:
        return letter.user_id

    def why(self, letter: DeadLetter) -> str:
        return letter.detail[:100]

    def notification(self, letter: DeadLetter) -> str:
        return public_id(letter.notification_id, letter.recipient_id)

    def expires(self, letter: Any) -> str:
        if not _is_alive(letter):
            return "Expired"
        return f"In {display.duration((letter.expires_at - timezone.now()).total_seconds())}"

    def attempts(self, letter: DeadLetter) -> str:
        events = sorted(Event.objects.filter(**Event.columns(letter.key)), key=lambda e: e.pk)
        steps = [(display.when(e.created_at), sentences.of_event(e), e.detail) for e in events]
        return format_html_join("", '<p>{}. {} <span class="n-muted">{}</span></p>', steps)

    @button(
        "Replay",
        permission=_PERMISSION,
        when=lambda letter: letter.status == Status.FAILED and _is_alive(letter),
        in_rows=True,
        in_bulk=True,
    )
    def replay(self, request: HttpRequest, letter: DeadLetter) -> str:
        if letter.status == Status.UNKNOWN:
            # Or a sweep of the list could double a charge notice.
            raise Conflict("unknown", "It may have arrived. Settle it, or send a copy, by itself.")
        dead_letters.replay(letter.key, author=action_log.actor(request))
        return "It is being sent again."

    @button(
        "Settle",
        permission=_PERMISSION,
        when=lambda letter: letter.status == Status.UNKNOWN,
        confirm="The provider may have taken this message. Look for it in the provider's own log. "
        "If it did not arrive, it stays on the list as failed, and can be replayed.",
        form=SettleForm,
        in_rows=True,
    )
    def settle(self, request: HttpRequest, letter: DeadLetter, arrived: bool) -> str:
        dead_letters.settle_unknown(letter.key, arrived=arrived, author=action_log.actor(request))
        return f"Marked as {'arrived' if arrived else 'not arrived'}."

    @button(
        "Send a copy",
        permission=_PERMISSION,
        when=lambda letter: letter.status == Status.UNKNOWN and _is_alive(letter),
        confirm="The first message may have arrived, so they may get it twice. The second is "
        "marked as a copy.",
    )
    def send_copy(self, request: HttpRequest, letter: DeadLetter) -> str:
        dead_letters.replay(letter.key, author=action_log.actor(request))
        return "A copy is being sent."

    @button("Discard", permission=_PERMISSION, tone="danger", in_rows=True, in_bulk=True)
    def discard(self, request: HttpRequest, letter: DeadLetter) -> str:
        dead_letters.discard(letter.key, author=action_log.actor(request))
        return "It is off the list, and will not be sent."


groups.grant(groups.ON_CALL, "notifier.view_deadletter", _PERMISSION)
sidebar.add(sidebar.ON_CALL, DeadLetter, icon="report", order=20)
