"""Adds a person's events and engagement to their document and their export."""

from datetime import datetime
from typing import Any

from notifier.delivery_keys import public_id
from notifier.models import Engagement, FirstSend, LastClick, LastEvent, Recipient, UserEvent
from notifier.people.documents import add_section
from notifier.validation import fields


class ReportedEvent(fields.Document):
    name = fields.Text()
    at = fields.Moment()
    data = fields.Object(allow_null=True)  # type: ignore[assignment]


class LastTime(fields.Document):
    name = fields.Text()
    at = fields.Moment()


class FirstTriggeredSend(fields.Document):
    type = fields.Text()
    at = fields.Moment()


class UserEngagement(fields.Document):
    notificationId = fields.Text()
    kind = fields.Choice(Engagement.Kind.values)
    at = fields.Moment()


def add_sections() -> None:
    add_section("events", ReportedEvent(many=True), _events)
    add_section("lastEvents", LastTime(many=True), _last_events)
    add_section("firstSends", FirstTriggeredSend(many=True), _first_sends)
    add_section("engagements", UserEngagement(many=True), _engagements)
    add_section("lastClick", fields.Moment(allow_null=True), _last_click)


def _events(recipient: Recipient) -> list[dict[str, Any]]:
    own = UserEvent.objects.filter(recipient_id=recipient.pk)
    return [dict(event) for event in own.order_by("-at").values("name", "at", "data")]


def _last_events(recipient: Recipient) -> list[dict[str, Any]]:
    own = LastEvent.objects.filter(recipient=recipient)
    return [dict(event) for event in own.order_by("name").values("name", "at")]


def _first_sends(recipient: Recipient) -> list[dict[str, Any]]:
    own = FirstSend.objects.filter(recipient_id=recipient.pk).order_by("at")
    return [{"type": key, "at": at} for key, at in own.values_list("type__key", "at")]


def _engagements(recipient: Recipient) -> list[dict[str, Any]]:
    return [
        {"notificationId": public_id(e.notification_id, recipient.pk), "kind": e.kind, "at": e.at}
        for e in Engagement.objects.filter(recipient_id=recipient.pk).order_by("-at")
    ]


def _last_click(recipient: Recipient) -> datetime | None:
    return LastClick.objects.filter(recipient=recipient).values_list("at", flat=True).first()
