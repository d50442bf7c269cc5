"""Everything that is held about a person, as JSON and without secrets."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from notifier.codes import Channel, Status
from notifier.inbox import documents as inbox
from notifier.models import DeliveryEvent, Recipient, RefusedRequests
from notifier.notifications import attachments, documents, history
from notifier.notifications.attachments import Attachment
from notifier.notifications.history import Record
from notifier.people.documents import user
from notifier.validation import fields

# What only the export shows, by its name there. `people.documents.add_section` is for the rest.
SECTIONS: dict[str, Callable[[Recipient], Any]] = {}


class _Step(fields.Document):
    at = fields.Moment(source="created_at")
    kind = fields.Text()
    channel = fields.Coded(Channel)
    status = fields.Coded(Status)
    provider = fields.Text(source="account", allow_null=True)
    detail = fields.Text(allow_null=True)


class _Refused(fields.Document):
    type = fields.Text(source="type.key")
    limit = fields.Text(source="per")
    count = fields.Whole()
    lastAt = fields.Moment(source="last_at")


def export(recipient: Recipient) -> dict[str, Any]:
    refused = RefusedRequests.objects.filter(recipient_id=recipient.pk).select_related("type")
    return {
        **user(recipient),
        "notifications": list(_notifications(recipient)),
        "refusedRequests": [_Refused.serialize(row) for row in refused.order_by("-last_at")],
        **inbox.export(recipient.pk),
        **{name: read(recipient) for name, read in SECTIONS.items()},
    }


def _notifications(recipient: Recipient) -> Iterator[dict[str, Any]]:
    addresses = dict(recipient.addresses.values_list("pk", "value"))
    steps = defaultdict(list)
    for event in DeliveryEvent.objects.filter(recipient_id=recipient.pk).order_by(
        "created_at", "pk"
    ):
        steps[event.notification_id].append(_Step.serialize(event))
    before = None
    while ids := history.latest_ids(recipient, limit=1000, before=before):
        for record in history.records(recipient, ids):
            document = documents.notification(record)
            for shown, line in zip(document["deliveries"], record.lines, strict=True):
                shown["to"] = addresses.get(line.delivery.address) if line.delivery else None
            yield document | _content(record) | {"steps": steps[record.notification.pk]}
        before = ids[-1]


def _content(record: Record) -> dict[str, Any]:
    # A caller may have made the idempotency key from the secret.
    if record.is_secret:
        return {"data": None}
    files = [Attachment.serialize(file) for file in attachments.load(record.notification)]
    stored = dict.fromkeys(line.delivery.variables for line in record.lines if line.delivery)
    names = record.notification.variable_names
    variables = [dict(zip(names, json.loads(text), strict=False)) for text in stored if text]
    key = record.notification.idempotency_key
    more = {"idempotencyKey": key, "attachments": files, "facts": variables}
    return {"data": record.notification.data} | {name: got for name, got in more.items() if got}
