"""The record that describes a channel to the rest of Notifier."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any

from notifier.channels.content import Content
from notifier.codes import AddressKind, Channel, Priority

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

_DEFAULTS = Content()
_LINE_BREAKS = re.compile(r"\s*[\x00-\x1f\x7f\x85\u2028\u2029]+\s*")


def one_line(text: str) -> str:
    """Turn line breaks into spaces, as a header needs."""
    return _LINE_BREAKS.sub(" ", text).strip()


class Format(Enum):
    TEXT = auto()
    # Values are escaped.
    HTML = auto()
    # It becomes HTML. Values are escaped, and are not read as Markdown.
    MARKDOWN = auto()
    # The key of a layout, and no template.
    LAYOUT = auto()
    # A list of templates.
    LIST = auto()
    # An object with a template for each name.
    PAIRS = auto()
    # An object with such pairs for each name.
    GROUPS = auto()
    # Any JSON object. The strings in it are templates.
    JSON = auto()
    # A whole number, or a template that gives one.
    WHOLE = auto()
    FLAG = auto()


@dataclass(frozen=True)
class Part:
    """One field of a channel's template."""

    name: str
    # The label and the height of its input in the admin.
    label: str
    rows: int
    # Of its source, in characters.
    max_length: int
    format: Format = Format.TEXT
    required: bool = True
    # The parts that each make a required one needless. It is then stored as an empty text.
    unless: tuple[str, ...] = ()
    # The part that cannot be given together with it.
    excludes: str = ""
    # The parts of which it needs one.
    needs: tuple[str, ...] = ()
    may_be_blank: bool = False
    # Left out, it is the locale that the template is written for.
    defaults_to_locale: bool = False
    # What staff type for an empty text, where that differs from leaving the part out.
    blank_word: str = ""
    # Most messages do without it, so the editor folds it away and previews leave it out.
    is_extra: bool = False
    # The editor folds it away, because another part is the usual way to write it.
    is_folded: bool = False
    # For pairs and groups: raises ValueError for an outer name that cannot be used.
    check_name: Callable[[str], None] = lambda name: None
    # Looks at its source when it is saved. A ValueError completes "The <name> …".
    check: Callable[[Any], None] = lambda source: None
    # Turns what was rendered into the field's value. A ValueError completes "The <name> …".
    finish: Callable[[Any], Any] | None = None
    # The field of `Content` that it renders to, if that is not its name.
    field: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "field", self.field or self.name)


def extra(name: str, label: str, max_length: int = 2000, rows: int = 1, **more: Any) -> Part:
    """Define an optional part that most messages do without."""
    return Part(
        name, label, rows, max_length, required=False, may_be_blank=True, is_extra=True, **more
    )


@dataclass(frozen=True)
class SizeLimit:
    """How large a rendered message may be."""

    most: int
    unit: str
    measure: Callable[[Content], int]


@dataclass(frozen=True)
class Pool:
    """The workers of one queue."""

    processes: int
    # Pools that run fan-outs yield the processor to those that carry codes.
    niceness: int = 0
    # Celery's thread pool runs this many tasks at once. With 0, its prefork pool is used.
    threads: int = 0


@dataclass(frozen=True, kw_only=True)
class ChannelSpec:
    channel: Channel
    parts: tuple[Part, ...]
    size_limit: SizeLimit
    # For a channel whose providers count and charge by the segment, and not by the message.
    count_segments: Callable[[Content], int] | None = None
    # Whether providers take calls in bunches, as long as the rate holds over a second.
    takes_bursts: bool = False
    # Notifier keeps the message until the person looks. It needs no provider and no address,
    # disturbs nobody in their quiet hours, and cannot be a secret.
    is_stored: bool = False

    # Whether a message makes a phone ring, so that bulk ones keep quiet hours by default.
    wakes_people: bool = False

    # Whether a type that is not mandatory needs an "on" that names this channel.
    needs_opt_in: bool = False

    # Channels may share a kind, and so the person's address. Each has its own suppressions.
    address_kind: AddressKind | None = None
    # The workers of each priority, which run while the channel has an account.
    pools: Mapping[Priority, Pool] = field(default_factory=dict)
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
    public_name: "StrOrPromise"

    @cached_property
    def has_devices(self) -> bool:
        """Return whether a person has many addresses, each of which gets the message."""
        return self.address_kind == AddressKind.DEVICE

    def segments(self, content: Content) -> int | None:
        return self.count_segments(content) if self.count_segments else None

    def parts_of(self, content: Content) -> dict[str, Any]:
        """Return a rendered message by the names of its parts, without the extras that it lacks."""
        return {
            part.name: value
            for part in self.parts
            if part.format not in (Format.MARKDOWN, Format.LAYOUT)
            if (value := getattr(content, part.field)) != getattr(_DEFAULTS, part.field)
            or not part.is_extra
        }
