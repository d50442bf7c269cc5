"""Creates and updates people from rows, in one short transaction for each batch."""

from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import datetime
from itertools import islice
from time import sleep
from typing import Any, NamedTuple

from django.db import IntegrityError, OperationalError, transaction
from psycopg.errors import DeadlockDetected, LockNotAvailable, UniqueViolation

from notifier.imports.files.rows import Refuse, Refused, Row
from notifier.imports.loading import ids, people, staging
from notifier.imports.loading.read_ahead import ReadAhead
from notifier.people import preferences
from notifier.people.recipients import MAX_ATTRIBUTES_BYTES, MAX_DEVICES, retire_oldest_devices
from notifier.sql import Statements

SQL = Statements(__file__)

ANALYZE_FROM = 10_000
ERASED = "This user was erased after the file was sent."
_TRIES = 60


class ImportCounts(NamedTuple):
    """The result of an import. Every row that was not refused counts once."""

    created: int = 0
    updated: int = 0
    # Rows about someone whom an earlier row has named.
    duplicates: int = 0


_NOTHING = ImportCounts()


def load(
    rows: Iterable[Row],
    refuse: Refuse,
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
    persons, seen, report = people.read(rows, refuse), ids.IdSet(), after
    for batch in ids.batches(islice(persons, sum(after))):
        seen.add(filter(None, ids.find([person["userId"] for person in batch])))
    with closing(ReadAhead(map(staging.stage, ids.batches(persons)))) as batches:
        for staged in batches:
            report = _save_patiently(
                staged, since, source, batches.start_next, seen, report, refuse, checkpoint
            )
    if report.created + report.updated >= ANALYZE_FROM:
        SQL.run("analyze")
    return report


def _save_patiently(
    batch: staging.Batch,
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
                created, recipients, refused = _save(batch, since, source, meanwhile)
                # From here on nothing can conflict, so nothing is counted twice by a retry.
                for row in refused:
                    refuse(row)
                first_seen = seen.add(recipients)
                report = ImportCounts(
                    before.created + created,
                    before.updated + first_seen - created,
                    before.duplicates + len(batch.rows) - len(refused) - first_seen,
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
    batch: staging.Batch, since: datetime, source: str, meanwhile: Callable[[], None]
) -> tuple[int, list[int], list[Refused]]:
    """Save a batch.

    Return how many people are new, everyone's id, and the rows that were refused.
    """
    SQL.run("begin_batch")
    refused: list[Refused] = []
    rows = batch.rows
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
        SQL.run("unstage")
        batch = staging.stage(rows)
        known, _ = _lock_people(batch)
    created = known.count(0)
    new_ids = iter(SQL.column("draw_ids", count=created)[0] or ())
    recipients = [recipient or next(new_ids) for recipient in known]
    # Any sooner, and the reader would compete with this thread for the interpreter.
    meanwhile()
    SQL.run("merge", known=known, ids=recipients)
    if crowded := SQL.column("too_many_devices", known=known, limit=MAX_DEVICES):
        retire_oldest_devices([recipients[place - 1] for place in crowded])
    if batch.has_opt_outs:
        pks = dict(zip(batch.user_ids, recipients, strict=True))
        choices = [(pks[row["userId"]], *off) for row in rows for off in row.get("optOut", ())]
        preferences.switch_off(choices, source=source)
    return created, recipients, refused


def _lock_people(batch: staging.Batch) -> tuple[Any, ...]:
    staging.copy(batch)
    return SQL.rows("lock_people", limit=MAX_ATTRIBUTES_BYTES)[0]
