"""An item as JSON."""

from typing import Any

from notifier.delivery_keys import public_id, public_item_id
from notifier.inbox import items
from notifier.validation import fields


class InboxItem(fields.Document):
    itemId = fields.Text()
    notificationId = fields.Text()
    type = fields.Text()
    title = fields.Text()
    body = fields.Text()
    url = fields.Text(allow_null=True)
    image = fields.Text(allow_null=True)
    data = fields.Object()  # type: ignore[assignment]
    createdAt = fields.Moment(source="created_at")
    readAt = fields.Moment(source="read_at", allow_null=True)


def serialize(item: items.Item) -> dict[str, Any]:
    return InboxItem.serialize(
        item,
        itemId=public_item_id(item.id, item.recipient),
        notificationId=public_id(item.notification, item.recipient),
        **{"title": "", "body": "", "url": "", "image": "", "data": {}} | item.parts,
    )


def export(recipient: int) -> dict[str, Any]:
    """Return the inbox's part of a person's export. It is empty if they have no items."""
    everything = [
        serialize(item)
        | {"archivedAt": fields.moment(item.archived_at)}
        | {"withdrawnAt": fields.moment(item.withdrawn_at)}
        for item in items.latest(recipient)
    ]
    return {"inbox": everything} if everything else {}
