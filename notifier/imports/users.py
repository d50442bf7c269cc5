"""Creates and updates people from rows, in one short transaction for each batch."""

from collections.abc import Callable, Iterable
from itertools import islice
from time import sleep
from typing import Any, NamedTuple

from django.db import IntegrityError, OperationalError, connection, transaction
from psycopg.errors import DeadlockDetected, LockNotAvailable, UniqueViolation

from notifier.imports import ids, people
from notifier.imports.ids import SQL
from notifier.imports.people import Person
from notifier.imports.rows import Refuse, Row

ANALYZE_FROM = 10_000
_TRIES = 60


class Report(NamedTuple):
    """Every row that was not refused counts once."""

    created: int = 0
    updated: int = 0
    # Rows about someone whom an earlier row has named.
    duplicates: int = 0


_NOTHING = Report()


def load(
    rows: Iterable[Row],
    refuse: Refuse,
    *,
    after: Report = _NOTHING,
    checkpoint: Callable[[Report], object] = lambda report: None,
) -> Report:
    """Saves the rows. `checkpoint` runs in each batch's transaction; pass its last report as
    `after`, with the same rows, to go on from there."""
    persons, seen, report = people.read(rows, refuse), ids.IdSet(), after
    for batch in ids.batches(islice(persons, sum(after))):
        seen.add(filter(None, ids.find([person["userId"] for person in batch])))
    for batch in ids.batches(persons):
        report = _save_patiently(batch, seen, report, checkpoint)
    if report.created + report.updated >= ANALYZE_FROM:
        SQL.run("analyze")
    return report


def _save_patiently(
    batch: list[Person], seen: ids.IdSet, before: Report, checkpoint: Callable[[Report], object]
) -> Report:
    """Tries again when the API gets to one of the same people or tokens at the same moment."""
    tries = 0
    while True:
        try:
            with transaction.atomic():
                created, recipients = _save(batch)
                # From here on nothing can conflict, so `seen` is never ahead of a retry.
                first_seen = seen.add(recipients)
                report = Report(
                    before.created + created,
                    before.updated + first_seen - created,
                    before.duplicates + len(batch) - first_seen,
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


def _save(batch: list[Person]) -> tuple[int, list[int]]:
    """Returns how many people are new, and everyone's id."""
    places: dict[str, int] = {}
    merged: dict[int, Person] = {}
    devices: dict[str, tuple[Any, ...]] = {}
    for person in batch:
        place = places.setdefault(person["userId"], len(places))
        merged[place] = people.combine(merged[place], person) if place in merged else person
        if token := person.get("pushToken"):
            devices[token] = (place, token, person.get("pushPlatform"), person.get("pushApp"))
    SQL.run("begin_batch")
    _copy("staged_people", (_staged(place, person) for place, person in merged.items()))
    _copy("staged_devices", devices.values())
    SQL.run("merge_people")
    SQL.run("merge_addresses")
    SQL.run("wait_for_locks")
    created, recipients = SQL.rows("merged")[0]
    return created, recipients


def _staged(place: int, person: Person) -> tuple[Any, ...]:
    get = person.get
    return (
        place,
        person["userId"],
        get("locale"),
        get("timezone"),
        *get("quietHours", (None, None)),
        people.dump(person["attributes"]).decode() if "attributes" in person else None,
        get("email"),
        get("emailVerified"),
        get("phone"),
        get("phoneVerified"),
    )


def _copy(table: str, rows: Iterable[tuple[Any, ...]]) -> None:
    with (
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy(f"COPY {table} FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)
