"""The small codes that rows store. Their numbers are permanent: add to them, never renumber."""

from typing import Self

from django.db.models import IntegerChoices


class Code(IntegerChoices):
    """A choice that is stored as a number, and shown to callers as its name in lower case."""

    @property
    def code(self) -> str:
        return self.name.lower()

    @classmethod
    def parse(cls, code: str) -> Self:
        return cls[code.upper()]


class Channel(Code):
    PUSH = 1
    EMAIL = 2
    SMS = 3, "SMS"
    INBOX = 4
    WHATSAPP = 5, "WhatsApp"


class Priority(Code):
    CRITICAL = 1
    TRANSACTIONAL = 2
    BULK = 3


class Status(Code):
    PENDING = 1
    SENDING = 2
    SENT = 3
    DELIVERED = 4
    UNKNOWN = 5
    FAILED = 6
    SKIPPED = 7
    EXPIRED = 8
    CANCELLED = 9


REACHED = frozenset({Status.SENT, Status.DELIVERED})
NOT_REACHED = frozenset({Status.FAILED, Status.SKIPPED, Status.EXPIRED, Status.CANCELLED})


class Reason(Code):
    NONE = 0
    OPTED_OUT = 1
    SUPPRESSED = 2
    NO_ADDRESS = 3
    UNVERIFIED = 4
    FREQUENCY_CAP = 5
    ADDRESS_REMOVED = 6
    LEFT_AUDIENCE = 7
    NOT_ALLOWED = 8
    HOLDOUT = 9
    EXPIRED = 10
    CANCELLED = 11
    SUPERSEDED = 12
    BLOCKED = 13
    SILENT_TO_BROWSER = 14
    FELL_BACK = 15
    TEMPLATE_ERROR = 20
    NO_PROVIDER = 21
    DEAD_ADDRESS = 22
    REJECTED = 23
    RETRIES_EXHAUSTED = 24
    UNDELIVERED = 25
    BOUNCED = 26
    INTERNAL_ERROR = 27
    NOT_ON_CHANNEL = 28
    PROVIDER_ERROR = 30
    THROTTLED = 31
    MISCONFIGURED = 32
    NO_ANSWER = 33
    WORKER_LOST = 34
    REPLAYED = 35
    DECLINED = 36
    RESTORED = 37
    QUIET_HOURS = 38
    PROVIDER_DOWN = 39
    PAUSED = 40


class Metric(Code):
    """What is counted by day besides the statuses, whose numbers these follow."""

    # The messages that providers took and so charge for, whatever became of them.
    ACCEPTED = 20
    SEGMENTS = 21
    COMPLAINTS = 22
    OPT_OUTS = 23
    COST = 24


# Columns take their choices from functions, which spares a migration for each new member.
def channel_choices() -> list[tuple[int, str]]:
    return [(channel.value, str(channel.label)) for channel in Channel]


def reason_choices() -> list[tuple[int, str]]:
    return [(reason.value, str(reason.label)) for reason in Reason]


class AddressState(Code):
    ACTIVE = 1
    ONE_OFF = 2, "For one message"
    REMOVED = 3
    DEAD = 4


class AddressKind(Code):
    DEVICE = 1
    EMAIL = 2
    PHONE = 3


class NotificationKind(Code):
    SINGLE = 0, "For one person"
    # It has no deliveries of its own, and ends as the digest that carries it does.
    DIGEST_ITEM = 1
    OPEN_DIGEST = 2
    CLOSED_DIGEST = 3
    AUDIENCE = 4, "For an audience"
    # It is exempt from caps and quiet hours, and its clicks are not counted.
    TEST = 5, "A campaign's test"
    RESEND = 6, "Support's copy"
    TRIGGERED = 7, "Scheduled by a user's event"


class TriggerState(Code):
    WAITING = 1
    SENT = 2
    STOPPED = 3
    # For the person's choices, their addresses, the cap or its expiry.
    SKIPPED = 4
    FAILED = 5


class PendingKind(Code):
    SEND = 1
    RETRY = 2
    FALLBACK = 3
    # It sends nothing, but keeps a secret from being erased while a receipt may call for a retry.
    RECEIPT_WAIT = 4


# Rows of these kinds are dropped once a delivery of their notification is confirmed.
UNTIL_CONFIRMED = frozenset({PendingKind.FALLBACK, PendingKind.RECEIPT_WAIT})


class FanoutState(Code):
    RUNNING = 1
    FINISHED = 2
    EXPIRED = 3
    CANCELLED = 4


class ChunkState(Code):
    WAITING = 1
    QUEUED = 2
    RUNNING = 3
    # Its worker is free again, but some of its calls have not answered yet.
    CLOSING = 4
    DONE = 5
