"""The tables that Django manages. Deliveries and cap counters are created in SQL."""

from notifier.models import callbacks, staff, uploads  # noqa: F401
from notifier.models.accounts import Account
from notifier.models.callers import ApiKey, Caller, Scope
from notifier.models.fanouts import Chunk, Fanout
from notifier.models.history import DeadLetter, Event, ProviderMessage
from notifier.models.notifications import Lease, Notification, Pending
from notifier.models.recipients import Address, Preference, PreferenceChange, Recipient, Suppression
from notifier.models.types import NotificationType, Template, TypeOptions, Wording

__all__ = [
    "Account",
    "Address",
    "ApiKey",
    "Caller",
    "Chunk",
    "DeadLetter",
    "Event",
    "Fanout",
    "Lease",
    "Notification",
    "NotificationType",
    "Pending",
    "Preference",
    "PreferenceChange",
    "ProviderMessage",
    "Recipient",
    "Scope",
    "Suppression",
    "Template",
    "TypeOptions",
    "Wording",
]
