"""What the rest of Notifier needs to know about a channel."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from notifier.channels.content import Content
from notifier.codes import Channel


class Format(Enum):
    TEXT = auto()
    # Line breaks become spaces, as a header needs.
    LINE = auto()
    # Values are escaped.
    HTML = auto()
    # An object with a template for each name.
    PAIRS = auto()


@dataclass(frozen=True)
class Part:
    """One field of a channel's template. It renders to the field of `Content` with its name."""

    name: str
    # The label and the height of its input in the admin.
    label: str
    rows: int
    # Of its source, in characters.
    max_length: int
    format: Format = Format.TEXT
    required: bool = True
    may_be_blank: bool = False
    # For pairs: raises ValueError for a name that cannot be used.
    check_name: Callable[[str], None] = lambda name: None


@dataclass(frozen=True)
class SizeLimit:
    """How large a rendered message may be."""

    most: int
    unit: str
    measure: Callable[[Content], int]


@dataclass(frozen=True, kw_only=True)
class ChannelSpec:
    channel: Channel
    parts: tuple[Part, ...]
    size_limit: SizeLimit
    # For a channel whose providers count and charge by the segment, and not by the message.
    count_segments: Callable[[Content], int] | None = None
    # Whether providers take calls in bunches, as long as the rate holds over a second.
    takes_bursts: bool = False

    # The field of a user that holds their one address.
    address_field: str = ""
    # A person has many addresses, and each gets the message. Registering one verifies it, and it
    # is normal for them to die.
    has_devices: bool = False
    # Whether a bounce, a complaint or a STOP can put an address on the suppression list.
    suppressible: bool = False
    # Whether opting out at the provider is a STOP to one sender, and not a complaint.
    stops_by_sender: bool = False
    # Whether bulk messages carry a one-click unsubscribe link.
    has_unsubscribe_header: bool = False

    # Whether receipts and support look a message up by the id that its provider gave it.
    indexes_message_ids: bool = False
    # Whether a message can still fail after it was reported delivered.
    may_bounce: bool = False

    # Words for staff's sentences, and for the page behind an unsubscribe link.
    address_noun: str
    plural_noun: str
    public_name: str

    def segments(self, content: Content) -> int | None:
        return self.count_segments(content) if self.count_segments else None

    def parts_of(self, content: Content) -> dict[str, Any]:
        return {part.name: getattr(content, part.name) for part in self.parts}
