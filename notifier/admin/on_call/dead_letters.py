"""Deliveries that wait for a person: those out of attempts, and those whose fate is unknown."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html_join
from django.utils.text import Truncator

from notifier import accounts, deliveries
from notifier.admin import action_log, display, groups, origins, sidebar, stalls, theme
from notifier.admin.base import LargeTableAdmin
from notifier.admin.buttons import Caveat, Question, button
from notifier.admin.on_call import dead_letter_search
from notifier.admin.support import sentences, timeline
from notifier.codes import Channel, Status
from notifier.delivery_keys import DeliveryKey, public_id
from notifier.errors import Conflict
from notifier.models import (
    Account,
    Address,
    DeadLetter,
    DeliveryEvent,
    Notification,
    NotificationType,
    ProviderMessage,
    Recipient,
)
from notifier.notifications import copies
from notifier.providers import mime
from notifier.sending import dead_letters

_PERMISSION = "notifier.change_deadletter"


class SettleForm(theme.Form):
    arrived = forms.TypedChoiceField(
        label="What did you find out?",
        choices=[("yes", "It arrived"), ("no", "It did not arrive")],
        coerce=lambda answer: answer == "yes",
        widget=forms.RadioSelect,
    )


def _can_go_again(letter: Any) -> bool:
    return not letter.obstacle and not letter.is_secret


def _resent(letter: DeadLetter) -> str:
    """Return a sentence if support has since sent a copy of this dead letter's message."""
    own = Notification.objects.filter(pk=letter.notification_id)
    at = copies.last_made(list(own)).get(letter.notification_id)
    return f"Support resent this on {display.when(at, seconds=True)}." if at else ""


def _with_clues(advice: str) -> Callable[[DeadLetter], Question]:
    def question(letter: DeadLetter) -> Question:
        resent = _resent(letter)
        context = {
            "advice": advice,
            "resent": resent,
            "clues": display.facts(_provider_details(letter.key)),
        }
        return Question(render_to_string("admin/on_call/unknown.html", context), {"Copy": resent})

    return question


@admin.register(DeadLetter)
class DeadLetterAdmin(LargeTableAdmin):
    list_display = ["since", "outcome", "message", "to", "why", "expires"]
    fields = ["since", "outcome", "message", "user", "expires", "look_it_up_by", "attempts"]
    list_filter = [dead_letter_search.OutcomeFilter, "channel", dead_letter_search.TypeFilter]
    search_fields = ["recipient_id"]
    search_help_text = dead_letter_search.HELP

    def get_queryset(self, request: HttpRequest) -> QuerySet[DeadLetter]:
        notification = Notification.objects.filter(pk=OuterRef("notification_id"))
        person = Recipient.objects.filter(pk=OuterRef("recipient_id"))
        return (
            super()
            .get_queryset(request)
            .annotate(
                type_key=Subquery(notification.values("type__key")),
                expires_at=Subquery(notification.values("expires_at")),
                is_secret=Subquery(notification.values("secret")),
                address=Subquery(Address.objects.filter(pk=OuterRef("address_id")).values("value")),
                user_id=Subquery(person.values("user_id")),
            )
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if search_term.strip():
            queryset = queryset.filter(dead_letter_search.matching(search_term))
        return queryset, False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        _annotate(page.result_list)
        return page

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        if letter := super().get_object(request, object_id, from_field):
            _annotate([letter])
        return letter

    def lock(self, letter: DeadLetter) -> DeadLetter:
        # A letter never changes, and each action locks its delivery, which comes first.
        return letter

    def name_of(self, letter: Any) -> str:
        return f"{letter}: {letter.type_key} for {letter.user_id}"

    def record(self, request: HttpRequest, subject: Any, what: str) -> None:
        notification = public_id(subject.notification_id, subject.recipient_id)
        super().record(request, subject, f"{what} ({notification})")

    def since(self, letter: DeadLetter) -> str:
        return display.when(letter.created_at, seconds=True)

    def outcome(self, letter: DeadLetter) -> str:
        return timeline.status_badge(letter.status)

    def message(self, letter: Any) -> str:
        return display.two_lines(
            f"{letter.type_key}, {letter.get_channel_display()}", letter.origin
        )

    def to(self, letter: Any) -> str:
        return display.two_lines(letter.user_id, Truncator(letter.address or "").chars(40))

    def user(self, letter: Any) -> str:
        return letter.user_id

    def why(self, letter: DeadLetter) -> str:
        return letter.detail[:100]

    def look_it_up_by(self, letter: DeadLetter) -> str:
        return display.facts(_provider_details(letter.key))

    def expires(self, letter: Any) -> str:
        if letter.is_secret:
            return "Secret, so it cannot go again"
        if letter.obstacle:
            return "Expired" if letter.obstacle.code == "expired" else letter.obstacle.detail
        return f"In {display.duration((letter.expires_at - timezone.now()).total_seconds())}"

    def attempts(self, letter: DeadLetter) -> str:
        events = sorted(
            DeliveryEvent.objects.filter(**DeliveryEvent.columns(letter.key)), key=lambda e: e.pk
        )
        steps = [
            (display.when(e.created_at, seconds=True), sentences.of_event(e), e.detail)
            for e in events
        ]
        return format_html_join("", '<p>{}. {} <span class="n-muted">{}</span></p>', steps)

    @button(
        "Replay",
        permission=_PERMISSION,
        when=lambda letter: letter.status == Status.FAILED and _can_go_again(letter),
        in_rows=True,
        in_bulk=True,
    )
    def replay(self, request: HttpRequest, letter: DeadLetter) -> str:
        if letter.status == Status.UNKNOWN:
            # Or a sweep of the list could double a charge notice.
            raise Conflict("unknown", "It may have arrived. Settle it, or send a copy, by itself.")
        return _send_again(request, letter, "It is being sent again.")

    @button(
        "Settle",
        permission=_PERMISSION,
        when=lambda letter: letter.status == Status.UNKNOWN,
        confirm=_with_clues(
            "The provider may have taken this message. Look for it in the provider's own log. "
            "If it did not arrive, it stays on the list as failed, and can be replayed."
        ),
        form=SettleForm,
        in_rows=True,
    )
    def settle(self, request: HttpRequest, letter: DeadLetter, arrived: bool) -> str:
        dead_letters.settle_unknown(letter.key, arrived=arrived, author=action_log.actor(request))
        return f"Marked as {'arrived' if arrived else 'not arrived'}."

    @button(
        "Send a copy",
        permission=_PERMISSION,
        when=lambda letter: letter.status == Status.UNKNOWN and _can_go_again(letter),
        confirm=_with_clues(
            "The first message may have arrived, so they may get it twice. The second is "
            "marked as a copy."
        ),
    )
    def send_copy(self, request: HttpRequest, letter: DeadLetter) -> str:
        return _send_again(request, letter, "A copy is being sent.")

    @button(
        "Discard",
        permission=_PERMISSION,
        confirm="What is discarded leaves the list for good. It can no longer be replayed.",
        tone="danger",
        in_rows=True,
        in_bulk=True,
    )
    def discard(self, request: HttpRequest, letter: DeadLetter) -> str:
        dead_letters.discard(letter.key, author=action_log.actor(request))
        return "It is off the list, and will not be sent."


def _annotate(letters: Sequence[Any]) -> None:
    ids = {letter.notification_id for letter in letters}
    titles = origins.titles(Notification.objects.filter(pk__in=ids).only("kind", "origin"))
    obstacles = dead_letters.obstacles(letters)
    for letter in letters:
        letter.origin = titles.get(letter.notification_id, "")
        letter.obstacle = obstacles[letter.key]


def _send_again(request: HttpRequest, letter: Any, sentence: str) -> str:
    dead_letters.replay(letter.key, author=action_log.actor(request))
    if causes := stalls.causes(NotificationType.objects.get(key=letter.type_key), [letter.channel]):
        return Caveat(" ".join(["It is queued again, but may have to wait.", *causes]))
    return sentence


groups.grant(groups.ON_CALL, "notifier.view_deadletter", _PERMISSION)
sidebar.add(sidebar.ON_CALL, DeadLetter, icon="report", order=20)


def _provider_details(key: DeliveryKey) -> dict[str, str]:
    """Return the details that find a delivery in its provider's own log, by label."""
    address = Address.objects.filter(pk=key.address).first()
    clues = {"To": address and address.value} | _of_last_call(key)
    clues["Notification id"] = public_id(key.notification, key.recipient)
    if notification := Notification.objects.filter(pk=key.notification).first():
        clues["Caller's idempotency key"] = notification.idempotency_key
    return {label: value for label, value in clues.items() if value}


def _of_last_call(key: DeliveryKey) -> dict[str, str | None]:
    own = deliveries.find([(key.recipient, key.notification, key.day)])[key[:2]]
    delivery = next((one for one in own if one.key == key), None)
    if delivery is None:
        return {}
    name = Account.objects.filter(pk=delivery.account).values_list("name", flat=True).first()
    live = accounts.named(name or "")
    sender = live.settings.provider.sender if live else ""
    call = ProviderMessage.objects.filter(**ProviderMessage.columns(key)).order_by("pk").last()
    is_mail = bool(sender) and key.channel == Channel.EMAIL
    return {
        "From": (call and call.sender) or sender,
        "Account": f"{live.name} ({live.settings.kind})" if live else name,
        "Last call began": _to_the_second(delivery.claimed_at),
        "Provider's id": delivery.message_id,
        "Message-ID": mime.message_id_of(key, sender) if is_mail else None,
        "Reference": key.reference(delivery.attempts),
    }


def _to_the_second(moment: datetime) -> str:
    """Format a time to the second, and in UTC as well, which most providers' logs use."""
    both = (timezone.localtime(moment), moment.astimezone(UTC))
    return " = ".join(dict.fromkeys(f"{one:%Y-%m-%d %H:%M:%S %Z}" for one in both))
