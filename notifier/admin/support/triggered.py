"""Says why a triggered message waits or was stopped, and what a person's events have done."""

from typing import Any

from django.utils import dateformat, timezone
from django.utils.text import get_text_list

from notifier.admin.display import when
from notifier.codes import NotificationKind
from notifier.models import FirstSend, LastEvent, Notification, Recipient
from notifier.notifications.triggers.stopping import StopReason

_EVENTS_SHOWN = 20
_CAUSES = {
    StopReason.UNLESS: "their event “{stoppedBy}” stopped it",
    StopReason.REPEATED: "another “{event}” restarted its clock, as a new message,",
    StopReason.TRIGGER_CHANGED: "its trigger was removed or given another event, which stopped it",
    StopReason.RESTORED: "it may have gone before our database was restored, so it was stopped",
}


def origin(notification: Notification) -> str:
    event = (notification.origin or {}).get("event")
    return f"After their event “{event}”" if event else ""


def due(notification: Notification) -> str:
    weekday = dateformat.format(timezone.localtime(notification.send_at), "l")
    unless = [f"“{name}”" for name in (notification.type.trigger or {}).get("unless", ())]
    caveat = f", unless {get_text_list(unless, 'or')} comes first" if unless else ""
    return f"Due on {weekday} {when(notification.send_at)}{caveat}"


def why_stopped(notification: Notification) -> str:
    """Return the cause of a triggered message's cancellation, or "" for any other message."""
    noted = notification.origin or {}
    if not (notification.cancelled_at and "stopReason" in noted):
        return ""
    return f"{_CAUSES[noted['stopReason']].format_map(noted)} on {when(notification.cancelled_at)}"


def was_too_late(notification: Notification) -> bool:
    """Return whether a triggered message had expired by the time that its event was reported."""
    is_triggered = notification.kind == NotificationKind.TRIGGERED
    return is_triggered and notification.expires_at <= notification.send_at


def context(recipient: Recipient) -> dict[str, Any]:
    spent = FirstSend.objects.filter(recipient_id=recipient.pk, type__trigger__once=True)
    last = LastEvent.objects.filter(recipient=recipient).order_by("-at")
    return {
        "last_events": last[:_EVENTS_SHOWN],
        "had_once": spent.select_related("type").order_by("-at"),
    }
