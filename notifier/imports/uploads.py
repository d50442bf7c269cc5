"""Keeps uploaded files until a worker has imported them, and their reports for a while after."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import IO, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from notifier.errors import Conflict
from notifier.housekeeping import retention
from notifier.imports import redaction
from notifier.imports.files.notes import Note
from notifier.imports.files.rows import Columns, Refuse, Refused, Row
from notifier.imports.files.tables import Table
from notifier.imports.loading import leavers, people, suppressed, tombstones, users
from notifier.models.uploads import RefusedRows, Upload, UploadPart
from notifier.runtime import pools, waking
from notifier.sql import Statements
from notifier.validation import storable

SQL = Statements(__file__)

USERS = "users"
SUPPRESSIONS = "suppressions"
# Among an importer's keys: a row that any file of users may concern.
ANYONE = ""
PART_BYTES = 1 << 20
# Reports quote the file, which may name people who were never imported, and so cannot be erased.
REPORTS_KEPT = timedelta(days=7)
_WAKE_EVERY = timedelta(seconds=5)

Checkpoint = Callable[[Mapping[str, int]], None]


class Importer(NamedTuple):
    columns: Columns
    # Gets every row, also when it resumes. It calls the checkpoint with its counts inside each
    # transaction that saves something, and finds the last of them in `upload.counts`.
    load: Callable[[Upload, Iterator[Row], Refuse, Note, Checkpoint], object]
    # The user ids and tokens in these rows for which it matters whether another upload goes first.
    keys: Callable[[Iterable[Row]], Iterable[str]] = people.keys


def _load_users(
    upload: Upload, rows: Iterator[Row], refuse: Refuse, note: Note, save: Checkpoint
) -> None:
    # Without that count it was begun by a version that missed opt-outs, so it starts again.
    done = upload.counts if leavers.COUNT in upload.counts else {}
    users.load(
        rows,
        refuse,
        note,
        author=author_of(upload),
        since=upload.created_at,
        after=users.ImportCounts.from_names(done),
        checkpoint=lambda report: save(report.by_name()),
    )


def _load_suppressions(
    upload: Upload, rows: Iterator[Row], refuse: Refuse, note: Note, save: Checkpoint
) -> None:
    suppressed.load(
        rows,
        refuse,
        cause=upload.target,
        after=suppressed.SuppressionCounts(**upload.counts),
        checkpoint=lambda report: save(report._asdict()),
    )


IMPORTERS = {
    USERS: Importer(people.COLUMNS, _load_users),
    SUPPRESSIONS: Importer(suppressed.COLUMNS, _load_suppressions, keys=lambda rows: ()),
}


def accept(
    file: IO[bytes],
    *,
    kind: str,
    name: str,
    author: str,
    target: str = "",
    encoding: str = "",
    id_column: str = "",
) -> Upload:
    """Queue a file. One whose start cannot be read is refused at once."""
    upload = Upload(
        kind=kind,
        target=target,
        name=storable.make_storable(name)[:255],
        encoding=encoding,
        id_column=id_column,
        author=author,
        size=file.seek(0, 2),
    )
    _read_first_row(upload, file)
    with transaction.atomic():
        upload.save()
        file.seek(0)
        while part := file.read(PART_BYTES):
            UploadPart.objects.create(upload=upload, compressed=zlib.compress(part, 1))
        SQL.run("join_the_line", upload=upload.pk)
        _wake()
    return upload


def author_of(upload: Upload) -> str:
    """Return the name under which an upload appears in people's history."""
    return f"upload {upload.pk} by {upload.author}"


def table_of(upload: Upload, file: IO[bytes], refuse: Refuse) -> Table:
    chosen = upload.id_column
    columns = people.columns(chosen) if chosen else IMPORTERS[upload.kind].columns
    return Table(file, columns, refuse, encoding=upload.encoding)


def copy_to(upload: Upload, file: IO[bytes]) -> None:
    for pk in upload.parts.order_by("id").values_list("id", flat=True):
        for part in UploadPart.objects.filter(pk=pk):
            file.write(zlib.decompress(part.compressed))


def refused_rows(upload: Upload) -> Iterator[Refused]:
    stretches, last = upload.refused_rows.order_by("id"), 0
    while stretch := stretches.filter(pk__gt=last).first():
        yield from (Refused(*row) for row in stretch.rows)
        last = stretch.pk


def unfinished() -> QuerySet[Upload]:
    return Upload.objects.filter(state__in=Upload.UNFINISHED)


def ready() -> QuerySet[Upload]:
    """Return the unfinished uploads that wait for no other, oldest first."""
    return unfinished().exclude(follows__in=unfinished()).order_by("created_at", "id")


@transaction.atomic
def end(upload: Upload, state: Upload.State, **fields: object) -> bool:
    """End an upload, and return False if it had ended already."""
    ended = unfinished().filter(pk=upload.pk).update(state=state, ended_at=Now(), **fields)
    upload.parts.all().delete()
    redaction.catch_up(upload)
    return bool(ended)


def stop(upload: Upload) -> None:
    """Stop an upload. What has been saved stays, and the batch under way is not saved."""
    if not end(upload, Upload.State.STOPPED):
        raise Conflict("upload_ended", "This import has ended already.")


def wake_for_uploads() -> None:
    """Publish an import task if one was lost, or if its worker has died."""
    due = ready().filter(woken_at__lt=Now() - _WAKE_EVERY)
    for pk in due.values_list("pk", flat=True):
        if SQL.column("is_free", upload=pk)[0] and due.filter(pk=pk).update(woken_at=Now()):
            _wake()


def prune_uploads() -> None:
    expired = RefusedRows.objects.filter(upload__ended_at__lt=Now() - REPORTS_KEPT)
    while RefusedRows.objects.filter(pk__in=expired.values("pk")[:200]).delete()[0]:
        pass
    Upload.objects.filter(ended_at__lt=retention.horizon()).delete()
    # An erasure that committed while its import was ending has been seen by neither.
    for upload in Upload.objects.filter(refused__gt=0, ended_at__gt=Now() - tombstones.KEPT):
        redaction.catch_up(upload)
    tombstones.prune()


def _wake() -> None:
    waking.publish("notifier.import_uploads", queue=pools.HOUSEKEEPING)


class _FoundRow(Exception):
    pass


def _read_first_row(upload: Upload, file: IO[bytes]) -> None:
    def found(_: object) -> None:
        raise _FoundRow

    try:
        for row in table_of(upload, file, found):
            found(row)
    except _FoundRow:
        pass
