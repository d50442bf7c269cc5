"""Reads rows as suppressions, and saves them in one short transaction for each batch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from django.db import transaction

from notifier.channels import TO_PHONES
from notifier.codes import Channel
from notifier.errors import Invalid
from notifier.imports.files import cells
from notifier.imports.files.rows import Columns, Refuse, Refused, Row
from notifier.imports.loading import causes, ids, people
from notifier.models import Suppression
from notifier.people import hashes, preferences, suppressions
from notifier.templating.categories import MARKETING

Cause = Suppression.Cause

COLUMNS = Columns(
    required=("address",),
    instead=("email", "phone"),
    optional=causes.COLUMNS,
    aliases={**people.COLUMNS.aliases, "recipient": "address"},
)

CAUSES = causes.ALL
SOURCE = "the list of suppressions"


class SuppressionCounts(NamedTuple):
    created: int = 0
    # Those that were suppressed for that cause already.
    duplicates: int = 0


class NewSuppression(NamedTuple):
    address: str
    cause: str
    sender: str

    @property
    def channels(self) -> list[Channel]:
        """Return every channel that goes to the address, since an operator names none."""
        return [Channel.EMAIL] if "@" in self.address else TO_PHONES


_NOTHING = SuppressionCounts()


def build(address: str, cause: str) -> NewSuppression:
    """Build the suppression of a cleaned address.

    An imported STOP names no sender, so it stops optional types.
    """
    sender = Suppression.EVERY_SENDER if cause == Cause.DEAD_ADDRESS else ""
    return NewSuppression(address, cause, sender)


def save(entries: Sequence[NewSuppression]) -> int:
    """Store suppressions and unsubscribes, and return how many are new."""
    left = [entry for entry in entries if entry.cause == preferences.UNSUBSCRIBE]
    opt_outs = [(hashes.of_address(e.address), MARKETING, c) for e in left for c in e.channels]
    known = [entry.address for entry in left]
    new = preferences.choose_for_addresses(opt_outs, False, source=SOURCE, known=known)
    return new + suppressions.add(
        (entry.address, channel, entry.cause, entry.sender)
        for entry in entries
        if entry.cause != preferences.UNSUBSCRIBE
        for channel in entry.channels
    )


def load(
    rows: Iterable[Row],
    refuse: Refuse,
    *,
    cause: str = "",
    after: SuppressionCounts = _NOTHING,
    checkpoint: Callable[[SuppressionCounts], object] = lambda report: None,
) -> SuppressionCounts:
    """Save rows as suppressions.

    `cause` is for rows that give none; the rest is as in `users.load`.
    """
    report = after
    for batch in ids.batches(_read(islice(rows, sum(after), None), refuse, cause)):
        with transaction.atomic():
            new = save(batch)
            report = SuppressionCounts(report.created + new, report.duplicates + len(batch) - new)
            checkpoint(report)
    return report


def _read(rows: Iterable[Row], refuse: Refuse, default_cause: str) -> Iterator[NewSuppression]:
    for number, row in rows:
        try:
            cause = causes.read(row, default_cause)
            yield build(_address(row, cause), cause)
        except Invalid as error:
            field = error.field or ""
            refuse(Refused.build(number, field, error.detail, row.get(field)))


def _address(row: Mapping[str, Any], cause: str) -> str:
    # Exports hold whole contacts. A bounce must not cost someone their number, and the `address`
    # beside an `email` is a postal one.
    order = ("phone", "address", "email") if cause == Cause.STOP else ("email", "address", "phone")
    name = next(name for name in order if name in row)
    try:
        return cells.address(row[name])
    except ValueError as error:
        raise Invalid(name, str(error)) from None
