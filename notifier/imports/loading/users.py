"""Creates and updates people from rows, in one short transaction for each batch."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from itertools import islice
from time import sleep
from typing import Any, NamedTuple

import orjson
from django.db import IntegrityError, OperationalError, connection, transaction
from psycopg.errors import DeadlockDetected, LockNotAvailable, UniqueViolation

from notifier.channels import ADDRESS_FIELDS
from notifier.codes import AddressKind
from notifier.imports.files.notes import Note
from notifier.imports.files.rows import Refuse, Refused, Row
from notifier.imports.loading import ids, leavers, people
from notifier.imports.loading.devices import Device
from notifier.imports.loading.leavers import Leaver
from notifier.imports.loading.people import Person
from notifier.imports.loading.read_ahead import ReadAhead
from notifier.people import preferences
from notifier.people.hashes import Gained
from notifier.people.recipients import (
    MAX_ATTRIBUTES_BYTES,
    MAX_DEVICES,
    cover_new_addresses,
    restore_opt_outs,
    retire_oldest_devices,
)
from notifier.sql import Statements

SQL = Statements(__file__)

ANALYZE_FROM = 10_000
ERASED = "This user was erased after the file was sent."
_TRIES = 60

# No cleaned value holds a control character, so one can stand for NULL until the text is escaped.
_NULL = "\0"
_DEVICE = str(AddressKind.DEVICE.value)
_ADDRESSES = [(name, f"{name}Verified", str(k.value)) for name, k in ADDRESS_FIELDS.items()]


class Batch(NamedTuple):
    rows: list[Person]
    people: bytes
    addresses: bytes
    # Each person's user id, by place.
    user_ids: list[str]
    has_opt_outs: bool
    # The opt-outs of rows that were refused.
    leavers: list[Leaver]
    # The user ids and tokens of the devices that the file says are gone.
    gone: list[tuple[str, str]]


class ImportCounts(NamedTuple):
    """The result of an import. Every row that was not refused is in one of the first three."""

    created: int = 0
    updated: int = 0
    # Rows about someone whom an earlier row has named.
    duplicates: int = 0
    # Rows that switch something off, refused ones included.
    opted_out: int = 0

    def by_name(self) -> dict[str, int]:
        """Return the counts under the names that people read."""
        return {name.replace("_", " "): count for name, count in self._asdict().items()}

    @classmethod
    def from_names(cls, counts: Mapping[str, int]) -> "ImportCounts":
        return cls(**{name.replace(" ", "_"): count for name, count in counts.items()})


_NOTHING = ImportCounts()


def load(
    rows: Iterable[Row],
    refuse: Refuse,
    note: Note = lambda number, sentence: None,
    *,
    author: str = "",
    since: datetime | None = None,
    after: ImportCounts = _NOTHING,
    checkpoint: Callable[[ImportCounts], object] = lambda report: None,
) -> ImportCounts:
    """Save the rows.

    `checkpoint` runs in each batch's transaction; pass its last report as `after`, with the same
    rows less those refused, to go on from there. Rows about anyone who has been erased `since` the
    file was given, by default now, are refused. `author` goes into the history of preferences.

    The rows are read in another thread, and both threads call `refuse`.
    """
    since = since or SQL.column("now")[0]
    source = f"import ({author})" if author else "import"
    items, seen = people.read(rows, refuse, note), ids.IdSet()
    report = _catch_up(items, after, seen, source)
    with closing(ReadAhead(map(_stage, ids.batches(items)))) as batches:
        for staged in batches:
            report = _save_patiently(
                staged, since, source, batches.start_next, seen, report, refuse, checkpoint
            )
    if report.created + report.updated >= ANALYZE_FROM:
        SQL.run("analyze")
    return report


def _catch_up(
    items: Iterator[Person | Leaver], done: ImportCounts, seen: ids.IdSet, source: str
) -> ImportCounts:
    """Pass over the people who were saved before an interruption.

    The counts do not say which refused rows were reached, so their opt-outs are saved again.
    """
    remaining, opted_out = done.created + done.updated + done.duplicates, 0
    while batch := list(islice(items, min(remaining, ids.BATCH_ROWS))):
        persons, left = _split(batch)
        remaining -= len(persons)
        seen.add(filter(None, ids.find([person["userId"] for person in persons])))
        with transaction.atomic():
            opted_out += leavers.save(left, source) + sum("optOut" in row for row in persons)
    return done._replace(opted_out=opted_out)


def _save_patiently(
    batch: Batch,
    since: datetime,
    source: str,
    meanwhile: Callable[[], None],
    seen: ids.IdSet,
    before: ImportCounts,
    refuse: Refuse,
    checkpoint: Callable[[ImportCounts], object],
) -> ImportCounts:
    """Save a batch, and try again if the API changes the same people at the same moment."""
    tries = 0
    while True:
        try:
            with transaction.atomic():
                created, opted_out, recipients, refused = _save(batch, since, source, meanwhile)
                # From here on nothing can conflict, so nothing is counted twice by a retry.
                for row in refused:
                    refuse(row)
                first_seen = seen.add(recipients)
                report = ImportCounts(
                    before.created + created,
                    before.updated + first_seen - created,
                    before.duplicates + len(batch.rows) - len(refused) - first_seen,
                    before.opted_out + opted_out,
                )
                checkpoint(report)
            return report
        except (IntegrityError, OperationalError) as error:
            tries += 1
            raced = isinstance(
                error.__cause__, UniqueViolation | LockNotAvailable | DeadlockDetected
            )
            if not raced or tries == _TRIES:
                raise
            sleep(min(tries / 20, 1))


def _save(
    batch: Batch, since: datetime, source: str, meanwhile: Callable[[], None]
) -> tuple[int, int, list[int], list[Refused]]:
    """Save a batch.

    Return how many people are new, how many rows opt out, everyone's id, and the refused rows.
    """
    SQL.run("begin_batch")
    refused: list[Refused] = []
    rows, left = batch.rows, batch.leavers
    known, nearly_full = _lock_people(batch)
    # Only now, since taking the locks waits for an erasure that is under way.
    if erased := set(SQL.column("erased", since=since)):
        refused += [
            Refused(row["row"], "userId", ERASED) for row in rows if row["userId"] in erased
        ]
        rows = [row for row in rows if row["userId"] not in erased]
    if batch.has_opt_outs:
        rows = list(people.that_can_opt_out(rows, refused.append))
    if nearly_full:
        rows = list(people.that_fit(rows, nearly_full, refused.append))
    if refused:
        numbers = {row.row for row in refused}
        lost = (row for row in batch.rows if row["row"] in numbers and "optOut" in row)
        left = left + [leavers.from_row(row, row["optOut"]) for row in lost]
        SQL.run("unstage")
        batch = _stage(rows)
        known, _ = _lock_people(batch)
    opted_out = leavers.save(left, source)
    if batch.gone:
        SQL.run("remove_devices", gone=orjson.dumps(batch.gone).decode())
    created = known.count(0)
    new_ids = iter(SQL.column("draw_ids", count=created)[0] or ())
    recipients = [recipient or next(new_ids) for recipient in known]
    # Any sooner, and the reader would compete with this thread for the interpreter.
    meanwhile()
    SQL.run("merge", known=known, ids=recipients)
    places = zip(batch.user_ids, recipients, known, strict=True)
    restore_opt_outs({user_id: pk for user_id, pk, was_known in places if not was_known})
    cover_new_addresses([Gained(*row) for row in SQL.rows("gained_addresses", ids=recipients)])
    if crowded := SQL.column("too_many_devices", known=known, limit=MAX_DEVICES):
        retire_oldest_devices([recipients[place - 1] for place in crowded])
    if batch.has_opt_outs:
        pks = dict(zip(batch.user_ids, recipients, strict=True))
        choices = [(pks[row["userId"]], *off) for row in rows for off in row.get("optOut", ())]
        preferences.switch_off(choices, source=source)
        opted_out += sum("optOut" in row for row in rows)
    return created, opted_out, recipients, refused


def _lock_people(batch: Batch) -> tuple[Any, ...]:
    _copy(batch)
    return SQL.rows("lock_people", limit=MAX_ATTRIBUTES_BYTES)[0]


def _split(items: Sequence[Person | Leaver]) -> tuple[list[Person], list[Leaver]]:
    persons = [item for item in items if isinstance(item, dict)]
    return persons, [item for item in items if not isinstance(item, dict)]


def _stage(items: Sequence[Person | Leaver]) -> Batch:
    """Turn rows into COPY text.

    A person's position, from 1, ties their addresses to them until they have an id.
    """
    rows, left = _split(items)
    gone = []
    merged: dict[str, Person] = {}
    last_with_token: dict[str, tuple[str, Device]] = {}
    for row in rows:
        user_id = row["userId"]
        merged[user_id] = people.combine(merged[user_id], row) if user_id in merged else row
        for device in row.get("devices", ()):
            if device.is_live:
                last_with_token[device.token] = user_id, device
            else:
                gone.append((user_id, device.token))
    persons = merged.values()
    addresses = _addresses(persons, last_with_token.values())
    return Batch(
        rows,
        _numbered(map(_person, persons)),
        _numbered(addresses),
        user_ids=list(merged),
        has_opt_outs=any("optOut" in person for person in persons),
        leavers=left,
        gone=gone,
    )


def _copy(batch: Batch) -> None:
    with connection.wrap_database_errors, connection.cursor() as cursor:
        for table, text in (("staged_people", batch.people), ("staged_addresses", batch.addresses)):
            with cursor.copy(f"COPY {table} FROM STDIN") as stream:
                stream.write(text)


def _person(person: Person) -> str:
    get = person.get
    start, end = get("quietHours", (_NULL, _NULL))
    attributes = people.dump(person["attributes"]).decode() if "attributes" in person else _NULL
    return (
        f"{person['userId']}\t{get('locale', _NULL)}\t{get('timezone', _NULL)}\t"
        f"{start}\t{end}\t{attributes}\t{person['attributeBytes']}"
    )


def _addresses(persons: Collection[Person], devices: Iterable[tuple[str, Device]]) -> Iterator[str]:
    """Yield address lines person by person, so that a fan-out finds them together on disk."""
    devices_of: dict[str, list[Device]] = {}
    for user_id, device in devices:
        devices_of.setdefault(user_id, []).append(device)
    for place, person in enumerate(persons, 1):
        for token, platform, app, _, keys in devices_of.get(person["userId"], ()):
            yield (
                f"{place}\t{_DEVICE}\t{token}\t{_NULL}\t{platform or _NULL}\t{app or _NULL}\t"
                + (rf"\x{keys.hex()}" if keys else _NULL)
            )
        for name, flag, kind in _ADDRESSES:
            if name in person or flag in person:
                value, verified = person.get(name, _NULL), person.get(flag, _NULL)
                yield f"{place}\t{kind}\t{value}\t{verified}\t{_NULL}\t{_NULL}\t{_NULL}"


def _numbered(lines: Iterable[str]) -> bytes:
    text = "".join([f"{number}\t{line}\n" for number, line in enumerate(lines, 1)])
    return text.replace("\\", "\\\\").replace(_NULL, "\\N").encode()
