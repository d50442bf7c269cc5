"""A notification as JSON, for the API, callbacks and exports alike."""

from typing import Any

from notifier import models
from notifier.codes import Channel, Status
from notifier.notifications.history import Record
from notifier.notifications.triggers.stopping import StopReason
from notifier.validation import fields


class _Line(fields.Document):
    channel = fields.Coded(Channel)
    status = fields.Coded(Status)
    reason = fields.Text(source="reason_code", allow_null=True)
    sentAt = fields.Moment(source="sent_at", allow_null=True)


class Delivery(_Line):
    dueAt = fields.Moment(
        source="due_at", allow_null=True, help_text="When one that is pending is next taken up."
    )
    attempts = fields.Whole()
    provider = fields.Text(allow_null=True)
    providerMessageId = fields.Text(source="delivery.message_id", allow_null=True)
    segments = fields.Whole(allow_null=True, help_text="Of an SMS that a provider has taken.")

    def get_fields(self) -> dict[str, Any]:
        # Python keeps this name for itself.
        return super().get_fields() | {"from": fields.Text(source="sender", allow_null=True)}


class _Named(fields.Document):
    notificationId = fields.Text(source="record.public_id")
    type = fields.Text(source="record.notification.type.key")
    # These come from the notification's `origin`, to which any app may add its own.
    matchId = fields.Text(required=False)
    campaignId = fields.Text(required=False)
    broadcastId = fields.Text(required=False)
    testOfCampaignId = fields.Text(required=False)
    resendOf = fields.Text(required=False, help_text="What support sent again.")
    digestId = fields.Text(required=False, help_text="Of a digest item: the digest that it joined.")
    event = fields.Text(required=False, help_text="The user's event that triggered it.")
    stopReason = fields.Choice(
        [reason.value for reason in StopReason],
        required=False,
        help_text="Why a triggered one was cancelled.",
    )
    stoppedBy = fields.Text(required=False, help_text="The `unless` event that cancelled it.")
    withdrawnAt = fields.Moment(required=False, help_text="When it was taken out of the inbox.")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        record: Record = instance.record
        digest = {"digestId": record.digest.public_id} if record.digest else {}
        origin, withdrawn = record.notification.origin or {}, withdrawal(record.notification)
        return super().to_representation(instance) | origin | digest | withdrawn


class Notification(_Named):
    userId = fields.Text(source="record.recipient.user_id")
    status = fields.Coded(Status, source="record.status")
    final = fields.Flag(source="record.final", help_text="Nothing more will be sent.")
    createdAt = fields.Moment(source="record.notification.created_at")
    deliveries = Delivery(source="record.lines", many=True)
    metadata = fields.Object(source="record.notification.metadata", allow_null=True)


class HistoryLine(_Named, _Line):
    pass


def withdrawal(sent: models.Notification) -> dict[str, Any]:
    found = getattr(sent, "withdrawal", None)
    return {"withdrawnAt": fields.moment(found.created_at)} if found else {}


def notification(record: Record) -> dict[str, Any]:
    return Notification.serialize(record=record)


def history_lines(record: Record) -> list[dict[str, Any]]:
    return [HistoryLine.serialize(line, record=record) for line in record.lines]
