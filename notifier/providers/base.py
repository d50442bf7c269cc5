"""The interface between the core and provider adapters: messages, outcomes and receipts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from math import ceil
from time import time
from typing import ClassVar, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from notifier.channels.content import Content
from notifier.codes import Channel, Priority
from notifier.delivery_keys import DeliveryKey
from notifier.providers.options import Options


class Attachment(NamedTuple):
    filename: str
    content_type: str
    content: bytes
    # The name by which the HTML shows it, after `cid:`.
    content_id: str = ""


@dataclass(slots=True)
class Message:
    key: DeliveryKey
    attempt: int
    address: str
    content: Content
    priority: Priority
    expires_at: float
    unsubscribe_url: str = ""
    attachments: tuple[Attachment, ...] = ()
    # For Web Push, the secret keys of the subscription whose endpoint is the address.
    keys: bytes = field(default=b"", repr=False)

    @property
    def reference(self) -> str:
        """Return the name of this attempt, for the provider to quote in its receipts."""
        return self.key.reference(self.attempt)

    @property
    def collapse_id(self) -> str:
        """Return an id shared by every attempt, so that a device shows a copy only once."""
        return f"n{self.key.notification}"

    @property
    def has_expired(self) -> bool:
        return time() >= self.expires_at

    @property
    def seconds_left(self) -> int:
        return max(1, ceil(self.expires_at - time()) - 1)


class Result(StrEnum):
    ACCEPTED = auto()
    # Not taken, so it is safe to send again.
    RETRY = auto()
    THROTTLED = auto()
    MISCONFIGURED = auto()
    # Not taken, and the answer could be about the message, its destination or the account.
    DECLINED = auto()
    # Not taken, and it never will be.
    REJECTED = auto()
    DEAD_ADDRESS = auto()
    OPTED_OUT = auto()
    # The person has opted out of marketing alone.
    UNSUBSCRIBED = auto()
    # The number works, but does not have this channel today.
    NOT_ON_CHANNEL = auto()
    # The provider lacks the template that the message names, or it does not fit.
    BAD_TEMPLATE = auto()
    # It may have been taken.
    UNKNOWN = auto()


class Outcome(NamedTuple):
    result: Result
    detail: str = ""
    message_id: str | None = None
    retry_after: float | None = None
    # The trouble is with this message or address, and says nothing about the account.
    local: bool = False
    # When a dead address died, if the provider says.
    since: datetime | None = None
    # The error does not prove that the message was refused, as a 500 or a 502 does not.
    maybe_taken: bool = False
    # The trouble is with one of several services that the account calls, so the account goes on.
    partial: bool = False


# Nothing was sent. It uses no attempt, and the message must pass the claim again.
TOO_LATE = Outcome(Result.THROTTLED, "The call could not start in time", retry_after=0, local=True)


class Report(StrEnum):
    TAKEN = auto()
    DELIVERED = auto()
    UNDELIVERED = auto()
    # Undelivered, in a way that means a dead address only if it keeps happening.
    SUSPECT_ADDRESS = auto()
    DEAD_ADDRESS = auto()
    OPTED_OUT = auto()
    COMPLAINT = auto()
    # The person has opted out of marketing at the provider, or in again.
    UNSUBSCRIBED = auto()
    RESUBSCRIBED = auto()
    # Dropped unsent, because of such an opt-out.
    REFUSED_AS_MARKETING = auto()
    # These are as the results of the same names.
    NOT_ON_CHANNEL = auto()
    BAD_TEMPLATE = auto()
    MISCONFIGURED = auto()
    # The provider took the message and then dropped it unsent: its queue was full, or else for a
    # reason that `Result.DECLINED` would have covered.
    THROTTLED = auto()
    DECLINED = auto()


class Receipt(NamedTuple):
    report: Report
    detail: str
    reference: str = ""
    message_id: str = ""
    # Whom the message was for, where the provider reports on other senders' messages too.
    address: str = ""
    # How many receipts make up the message's, where each part of a long SMS has its own.
    parts: int = 1
    # When it happened, if the provider says. A late opt-in must not undo a newer opt-out.
    at: datetime | None = None


class Reply(NamedTuple):
    """A text that a person sent to an account's number."""

    number: str
    text: str
    # The provider's id, by which a repeated webhook is known.
    message_id: str = ""
    # The number that it was sent to, if the provider says.
    to: str = ""
    # STOP or START, if the provider took the text for one by its own lists of words.
    keyword: str = ""


class Webhook(NamedTuple):
    """A provider's request. `url` is the public one, with the query as it was sent."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes

    @property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(urlsplit(self.url).query, keep_blank_values=True)

    @property
    def form(self) -> list[tuple[str, str]]:
        return parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True)


class ForgedWebhook(Exception):
    """The request's signature is missing or wrong."""


class UnreadableWebhook(Exception):
    """The request is the provider's, but not one that can be understood."""


class BaseProvider(ABC):
    """One account at a provider. It never retries: it says what happened, and the core decides."""

    channel: Channel
    # For push, the platform of the devices that it reaches.
    platform: ClassVar[str] = ""
    # What `acknowledge` answers, unless it is overridden.
    acknowledgement: ClassVar[tuple[str, str]] = ("text/plain", "")
    # The WWW-Authenticate header, if its webhooks send a password only when asked for one.
    challenge: ClassVar[str] = ""
    max_webhook_bytes: ClassVar[int] = 3 << 20

    has_receipts = False
    # How many calls one worker process may have under way.
    concurrency = 100
    # A call that lasts longer is cut off, whatever the adapter's own timeouts.
    longest_call_seconds = 45.0
    # Whose messages a STOP applies to.
    sender = ""

    @abstractmethod
    def __init__(self, options: Options) -> None:
        """Read the account's options.

        It must open no connection, since processes fork after this.
        """

    @abstractmethod
    async def send(self, message: Message) -> Outcome:
        """Send one message.

        If it expires while this signs in or waits for the server, return TOO_LATE.
        """

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt | Reply]:
        raise ForgedWebhook

    def acknowledge(self, webhook: Webhook) -> tuple[str, str]:
        """Return the content type and the body with which to answer a webhook that was read."""
        return self.acknowledgement

    def explain(self, detail: str) -> str:
        """Tell support what one of this provider's failures says about the address, if known."""
        return ""
