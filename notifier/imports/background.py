"""Imports uploads. Each task takes the oldest that no other has, so several run side by side."""

import logging
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from tempfile import TemporaryFile
from threading import RLock
from typing import IO

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Q

from notifier.errors import Refusal
from notifier.imports import redaction, uploads
from notifier.imports.files.rows import Refused, RefusedCells, Row
from notifier.imports.files.tables import Table
from notifier.imports.loading import leavers
from notifier.imports.loading.ids import BATCH_ROWS, IdSet
from notifier.models.uploads import RefusedRows, Upload
from notifier.sql import Statements

SQL = Statements(__file__)

logger = logging.getLogger(__name__)

MAX_STARTS = 10
_REFUSALS_PER_STRETCH = 1000

# Two files that both have more keys are taken to share one, so that memory stays bounded.
MAX_COMPARED_KEYS = 500_000
# A file that crashes its process takes along the uploads beside it. After this many starts an
# upload waits for all before it, so that only the culprit uses up its starts.
STARTS_SIDE_BY_SIDE = 3


class _Stopped(Exception):
    pass


def import_all() -> None:
    # Locks last as long as the connection that saves the rows, so they need no renewing.
    try:
        while pk := _take_next():
            # It may have ended just before its lock was taken.
            if upload := uploads.ready().filter(pk=pk).first():
                _import(upload)
            SQL.run("release_upload", upload=pk)
    except (OperationalError, InterfaceError) as error:
        logger.warning("An import was interrupted, and will be resumed: %s", error)
        connection.close()


def _take_next() -> int | None:
    ready = uploads.ready().values_list("pk", flat=True)
    return next((pk for pk in ready if SQL.column("take_upload", upload=pk)[0]), None)


def _import(upload: Upload) -> None:
    if upload.starts >= MAX_STARTS:
        error = f"The import was interrupted {MAX_STARTS} times. See the housekeeping log."
        uploads.end(upload, Upload.State.FAILED, error=error)
        return
    row = Upload.objects.filter(pk=upload.pk)
    # Counted before any file is read, since reading may be what crashes the process.
    row.update(starts=upload.starts + 1)
    try:
        if earlier := must_follow(upload):
            row.update(starts=upload.starts, follows=earlier)
            return
        with TemporaryFile() as file, suppress(_Stopped):
            _Run(upload, file).to_the_end()
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("Upload %s could not be imported", upload.pk)
        uploads.end(upload, Upload.State.FAILED, error="Notifier failed. Its log says why.")


class _Run:
    def __init__(self, upload: Upload, file: IO[bytes]) -> None:
        self._upload = upload
        self._file = file
        self._refused: list[Refused] = []
        # A refusal quotes one cell, so the report is told whose row that was, for an erasure.
        self._owners: dict[int, str] = {}
        self._in_hand: tuple[int, object] = (0, None)
        self._reporting = RLock()
        # A refusal stands when saving resumes, since it may have depended on what was stored then.
        self._refused_earlier = IdSet()
        self._refused_earlier.add(refused.row for refused in uploads.refused_rows(upload))

    def to_the_end(self) -> None:
        upload, importer = self._upload, uploads.IMPORTERS[self._upload.kind]
        # The file is read from its start even when saving resumes further on.
        self._record(state=Upload.State.RUNNING)
        uploads.copy_to(upload, self._file)
        try:
            table = uploads.table_of(upload, self._file, self._refuse)
            importer.load(upload, self._track(table), self._refuse, table.note, self._checkpoint)
        except Refusal as refusal:
            self._report()
            uploads.end(upload, Upload.State.FAILED, error=refusal.detail)
            return
        self._report()
        upload.refresh_from_db()
        if leavers.saved_any(upload.counts):
            uploads.end(upload, Upload.State.FINISHED, notes=table.notes)
        else:
            uploads.end(upload, Upload.State.FAILED, error="Every row was refused.")

    def _track(self, table: Table) -> Iterator[Row]:
        has_opt_outs = uploads.IMPORTERS[self._upload.kind].columns.has_opt_outs
        for count, row in enumerate(table.to_load(), 1):
            if count % BATCH_ROWS == 0:
                self._report()
            if row[0] not in self._refused_earlier:
                self._in_hand = row[0], row[1].get("userId")
                yield row
            elif has_opt_outs:
                yield row[0], RefusedCells(row[1])

    def _refuse(self, refused: Refused) -> None:
        with self._reporting:
            if refused.row not in self._refused_earlier:
                self._refused.append(refused)
                number, user_id = self._in_hand
                if number == refused.row and user_id is not None:
                    self._owners[number] = str(user_id)
            # A transaction leaves it to its checkpoint, or the two threads could deadlock.
            if len(self._refused) >= _REFUSALS_PER_STRETCH and not connection.in_atomic_block:
                self._report()

    def _report(self, **fields: object) -> None:
        with self._reporting, transaction.atomic():
            refused = F("refused") + len(self._refused)
            self._record(bytes_read=self._file.tell(), refused=refused, **fields)
            if self._refused:
                marks = redaction.index(self._refused, self._owners)
                RefusedRows.objects.create(
                    upload=self._upload, rows=sorted(self._refused), marks=marks
                )
                self._refused, self._owners = [], {}

    def _checkpoint(self, counts: Mapping[str, int]) -> None:
        self._report(counts=counts)

    def _record(self, **fields: object) -> None:
        if not uploads.unfinished().filter(pk=self._upload.pk).update(**fields):
            raise _Stopped


def must_follow(upload: Upload) -> Upload | None:
    """Return the latest unfinished upload that has to end before this one starts, if any."""
    at = upload.created_at
    before = uploads.unfinished().filter(Q(created_at__lt=at) | Q(created_at=at, pk__lt=upload.pk))
    for earlier in before.order_by("-created_at", "-id"):
        if upload.starts >= STARTS_SIDE_BY_SIDE:
            return earlier
        # One that has been running was compared before it began.
        if upload.state == Upload.State.WAITING and _may_overlap(earlier, upload):
            return earlier
    return None


def _may_overlap(one: Upload, other: Upload) -> bool:
    try:
        return _overlap(one, other)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        # The fault may be the other file's, which must not fail this one.
        logger.exception("Uploads %s and %s could not be compared", one.pk, other.pk)
        return True


def _overlap(one: Upload, other: Upload) -> bool:
    if one.target and other.target:
        return (one.kind, one.target) == (other.kind, other.target)
    smaller, larger = sorted([one, other], key=lambda upload: upload.size)
    with closing(_keys(smaller)) as keys:
        held = set(islice(keys, MAX_COMPARED_KEYS))
        if next(keys, None) is not None or uploads.ANYONE in held:
            return True
    with closing(_keys(larger)) as keys:
        return bool(held) and not (held | {uploads.ANYONE}).isdisjoint(keys)


def _keys(upload: Upload) -> Generator[str, None, None]:
    importer = uploads.IMPORTERS[upload.kind]
    # Its own import reports a file's faults, and saves nothing beyond one.
    with TemporaryFile() as file, suppress(Refusal):
        uploads.copy_to(upload, file)
        rows = uploads.table_of(upload, file, lambda refused: None)
        yield from importer.keys(rows)
