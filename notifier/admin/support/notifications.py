"""The list of notifications, and the buttons that cancel one or send it again."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html

from notifier.admin import action_log, display, groups, sidebar, stalls, theme
from notifier.admin.base import LargeTableAdmin
from notifier.admin.buttons import Caveat, Question, button, unless_refused
from notifier.admin.support import resending, search, suppressed
from notifier.codes import NOT_REACHED, Channel, NotificationKind, Status
from notifier.delivery_keys import public_id
from notifier.errors import Conflict
from notifier.models import Notification, Recipient
from notifier.notifications import copies, stopping
from notifier.people import recipients


class ResendForm(theme.Form):
    seen = forms.IntegerField(min_value=0, max_value=10_000, widget=forms.HiddenInput)
    to = forms.CharField(
        label="Send it to another address instead",
        max_length=320,
        required=False,
        help_text="Only this copy goes there, and their own address stays as it is. "
        "Make sure first that it is theirs.",
    )
    why = forms.CharField(
        max_length=200,
        required=False,
        help_text="For the record, such as a ticket number. Another address needs one.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "to" not in self.initial:
            self.fields["to"].widget = forms.HiddenInput()
            self.fields["why"].help_text = suppressed.FOR_THE_RECORD

    def clean(self) -> None:
        if self.cleaned_data.get("to") and self.cleaned_data.get("why") == "":
            self.add_error("why", "Say why it goes to another address.")


class CancelForm(theme.Form):
    why = forms.CharField(max_length=200, help_text=suppressed.FOR_THE_RECORD)


def _check_cancellable(notification: Notification) -> None:
    if notification.kind == NotificationKind.AUDIENCE:
        raise Conflict("not_cancellable", "This goes to an audience. Cancel it on its own page.")
    if notification.kind == NotificationKind.OPEN_DIGEST:
        raise Conflict("not_cancellable", "This digest is still gathering. Cancel its items.")
    if notification.finished_at or notification.cancelled_at:
        raise Conflict("not_cancellable", "Nothing of it is waiting any more.")


def _initial(notification: Notification) -> dict[str, Any]:
    seen = {"seen": copies.count(notification)}
    return seen | ({"to": ""} if resending.redirectable(notification) else {})


def _question(notification: Notification) -> Question:
    record = resending.record_of(notification)
    if reason := resending.obstacle(record):
        raise Conflict("not_resendable", reason)
    planned = resending.destinations_of(record)
    warnings = [str(destination) for destination in planned if destination.obstacle]
    if times := copies.count(notification):
        warnings.append(f"It has been resent {'once' if times == 1 else f'{times} times'} already.")
    if notification.expires_at <= timezone.now():
        expired = display.when(notification.expires_at)
        warnings.append(f"It expired on {expired}: check that it is still true.")
    if any(line.status == Status.UNKNOWN for line in record.lines):
        warnings.append("The first message may have arrived, so they may get it twice.")
    warnings += stalls.causes(notification.type, [d.channel for d in planned if not d.obstacle])
    context = {
        "notification": notification,
        "going": [str(destination) for destination in planned if not destination.obstacle],
        "warnings": warnings,
    }
    facts = {f"Its {d.channel.code}": "does not go" if d.obstacle else d.name for d in planned}
    # A replay may have sent it since the page was opened. A late receipt is no such change.
    missed = sum(
        line.status in NOT_REACHED or line.status == Status.UNKNOWN for line in record.lines
    )
    return Question(
        render_to_string("admin/support/resend.html", context),
        facts | {"Copies": times, "Deliveries that failed or are in doubt": missed},
    )


@admin.register(Notification)
class NotificationAdmin(LargeTableAdmin):
    """The list of notifications.

    It leaves `data` out: the person's page shows the text, and masks a secret.
    """

    list_display = ["notification_id", "type", "person", "created_at", "finished_at"]
    fields = [
        *["notification_id", "type", "person", "caller", "by", "origin", "paused", "created_at"],
        *["send_at", "expires_at", "cancelled_at", "finished_at"],
    ]
    search_fields = ["idempotency_key"]
    search_help_text = "User id, address, id or key"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Notification]:
        return super().get_queryset(request).prefetch_related("type", "recipient")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Notification], search_term: str
    ) -> tuple[QuerySet[Notification], bool]:
        if not search_term:
            return queryset, False
        hits = search.find(search_term)
        ids = [hit.notification for hit in hits if hit.notification]
        people = [hit.recipient for hit in hits if not hit.notification]
        ids += Notification.objects.filter(recipient__in=people).values_list("pk", flat=True)
        return queryset.filter(pk__in=ids), False

    @admin.display(description="Notification id")
    def notification_id(self, notification: Notification) -> str:
        if notification.recipient_id is None:
            return f"Audience send {notification.pk}"
        return public_id(notification.pk, notification.recipient_id)

    def person(self, notification: Notification) -> str:
        if notification.recipient is None:
            return "An audience"
        url = display.page_of(Recipient, notification.recipient_id)
        html = '<a class="n-link" href="{}?notification={}">{}</a>'
        return format_html(html, url, notification.pk, notification.recipient)

    @admin.display(description="Channels")
    def by(self, notification: Notification) -> str:
        return ", ".join(Channel(channel).label for channel in notification.channels)

    @button(
        "Resend",
        permission="notifier.add_notification",
        confirm=_question,
        form=ResendForm,
        initial=_initial,
        on_page=False,
    )
    def resend(
        self, request: HttpRequest, notification: Notification, seen: int, to: str, why: str
    ) -> str:
        if not resending.resend(notification, seen=seen, other=to):
            return "That copy had been made already, so no other was."
        planned = resending.destinations_of(resending.record_of(notification), to)
        going = [d.channel for d in planned if not d.obstacle]
        delays = stalls.causes(notification.type, going)
        parts = [f"A copy of {notification.type.key} is queued.", *map(str, planned), *delays]
        sentence = " ".join([*parts, f"Reason: {why}"] if why else parts)
        return Caveat(sentence) if delays or len(going) < len(planned) else sentence

    @button(
        "Cancel sending",
        permission="notifier.change_notification",
        when=unless_refused(_check_cancellable),
        confirm="Whatever has not gone out never will, and it cannot be resent.",
        form=CancelForm,
        tone="danger",
    )
    def cancel(self, request: HttpRequest, notification: Notification, why: str) -> str:
        _check_cancellable(notification)
        stopping.cancel(notification)
        notification.refresh_from_db()
        if not notification.cancelled_at:
            raise Conflict("not_cancellable", "It went out a moment ago.")
        return f"What was left of {notification.type.key} is cancelled. Reason: {why}"

    def name_of(self, notification: Notification) -> str:
        return f"{notification.type.key} for {notification.recipient or 'an audience'}"

    def lock(self, subject: Any) -> Any:
        # The person's lock comes first, and is all that these buttons need.
        if subject.recipient:
            recipients.lock(subject.recipient)
        return subject

    def record(self, request: HttpRequest, subject: Any, what: str) -> None:
        action_log.record(request, subject.recipient, what)


groups.grant(
    groups.SUPPORT, *(f"notifier.{verb}_notification" for verb in ("view", "add", "change"))
)
sidebar.add(sidebar.SUPPORT, Notification, icon="send", order=20)
