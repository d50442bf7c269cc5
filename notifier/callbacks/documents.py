"""The body of a callback."""

from notifier.models.callbacks import Callback
from notifier.notifications.documents import Notification
from notifier.validation import fields


class CallbackEvent(fields.Document):
    type = fields.Choice(Callback.Kind.values, source="kind")
    timestamp = fields.Moment(source="created_at")
    data = Notification(source="*")  # type: ignore[assignment]
