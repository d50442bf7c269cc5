"""The tables that Django manages. Deliveries and cap counters are created in SQL."""

from notifier.models import callbacks, staff, uploads  # noqa: F401
from notifier.models.accounts import Account, StandbyBucket
from notifier.models.allowlist import Allowlist
from notifier.models.callers import ApiKey, Caller, Scope
from notifier.models.consent import (
    Block,
    ConsentChange,
    HashedPreference,
    Preference,
    PreferenceChange,
    Reply,
)
from notifier.models.digests import Digest, DigestItem
from notifier.models.fanouts import Chunk, Fanout
from notifier.models.history import DeadLetter, DeliveryEvent, ProviderMessage
from notifier.models.notifications import (
    Attachment,
    Lease,
    LimitCounter,
    Notification,
    Pending,
    RefusedRequests,
    Withdrawal,
)
from notifier.models.recipients import (
    Address,
    Erasure,
    Recipient,
    Suppression,
)
from notifier.models.restores import DatabaseState, Restore
from notifier.models.stats import DailyCount
from notifier.models.tracking import Engagement, EventName, LastClick, LastEvent, UserEvent
from notifier.models.triggers import Automation, FirstSend, TriggeredMessage
from notifier.models.types import (
    Layout,
    LayoutVersion,
    NotificationType,
    Template,
    TemplateVersion,
)

__all__ = [
    "Account",
    "Address",
    "Allowlist",
    "ApiKey",
    "Attachment",
    "Automation",
    "Block",
    "Caller",
    "Chunk",
    "ConsentChange",
    "DailyCount",
    "DatabaseState",
    "DeadLetter",
    "DeliveryEvent",
    "Digest",
    "DigestItem",
    "Engagement",
    "Erasure",
    "EventName",
    "Fanout",
    "FirstSend",
    "HashedPreference",
    "LastClick",
    "LastEvent",
    "Layout",
    "LayoutVersion",
    "Lease",
    "LimitCounter",
    "Notification",
    "NotificationType",
    "Pending",
    "Preference",
    "PreferenceChange",
    "ProviderMessage",
    "Recipient",
    "RefusedRequests",
    "Reply",
    "Restore",
    "Scope",
    "StandbyBucket",
    "Suppression",
    "Template",
    "TemplateVersion",
    "TriggeredMessage",
    "UserEvent",
    "Withdrawal",
]
