"""Replaces a list's members all at once, so that no campaign ever reads half a list."""

from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import orjson
from django.db import transaction
from django.db.models import F, ProtectedError

from campaigns.lists import membership, reading
from campaigns.lists.models import RecipientList
from campaigns.lists.opt_outs import OptOuts
from campaigns.lists.reading import ListRow, Reader
from notifier.errors import Conflict, Invalid, NotFound, Refusal
from notifier.fanout.planning import LAST_KEY
from notifier.imports import uploads
from notifier.imports.files.notes import Note
from notifier.imports.files.rows import Refuse, Row
from notifier.imports.loading import ids, leavers
from notifier.models import Recipient
from notifier.models.uploads import Upload
from notifier.sql import Statements

SQL = Statements(__file__)

UPLOAD_KIND = "list"
_ANALYZE_FROM = 10_000
_ROWS_IN_MEMORY_BYTES = 1 << 20


class Changed(NamedTuple):
    added: int
    removed: int
    shared_mailboxes: int


class ListCounts(NamedTuple):
    members: int
    duplicates: int
    shared_mailboxes: int = 0


class _Rows(NamedTuple):
    columns: list[str]
    owners: ids.IdSet
    # A line of `as_batch` for each part of the file.
    batches: IO[bytes]


class NoMembers(Refusal):
    pass


def get(key: str) -> RecipientList:
    try:
        return RecipientList.objects.get(key=key)
    except RecipientList.DoesNotExist:
        raise NotFound("unknown_list", "No list has this id.", field="listId") from None


def lock(key: str) -> RecipientList:
    RecipientList.objects.select_for_update(no_key=True).filter(key=key).exists()
    return get(key)


def replace(
    key: str,
    entries: Iterable[reading.ListRow],
    refuse: Refuse,
    *,
    may_be_empty: bool = False,
    checkpoint: Callable[[ListCounts], object] = lambda report: None,
) -> ListCounts:
    """Create or replace a list. `checkpoint` runs in the transaction that does."""
    reader, members, with_rows, named = reading.Reader(refuse), ids.IdSet(), ids.IdSet(), 0
    # The rows wait on disk, so that the list is locked only once the whole file has been read.
    with SpooledTemporaryFile(_ROWS_IN_MEMORY_BYTES) as waiting:
        for batch in ids.batches(entries):
            recipients, rows = reader.people(batch)
            named += len(recipients)
            members.add(recipients)
            if rows:
                with_rows.add(rows)
                waiting.write(f"{as_batch(rows)}\n".encode())
        if not members and not may_be_empty:
            detail = "Every row was refused, so the list was not changed."
            advice = " Import the users first." if reader.unknown else ""
            raise NoMembers("no_known_users", detail + advice)
        report = ListCounts(len(members), named - len(members), reader.shared_mailboxes)
        with transaction.atomic():
            saved = _save(key, members, _Rows(list(reader.columns), with_rows, waiting))
            checkpoint(report)
    if report.members >= _ANALYZE_FROM:
        SQL.run("analyze")
    # An erasure does not see members that are not committed yet. Each of the two looks again after
    # its own commit, so the later one finds them, and no recipient has to be locked.
    if gone := SQL.run("remove_erased", list=saved.pk):
        recount(saved.pk)
    return report._replace(members=report.members - gone)


@transaction.atomic
def delete(key: str) -> None:
    RecipientList.objects.select_for_update().filter(key=key).exists()
    try:
        get(key).delete()
    except ProtectedError:
        raise Conflict("list_in_use", "A campaign sends to this list, or leaves it out.") from None


def keys_for(recipient: Recipient) -> list[str]:
    lists = RecipientList.objects.filter(members__recipient=recipient)
    return list(lists.order_by("key").values_list("key", flat=True))


def count_out(recipient: Recipient) -> None:
    """Take someone who is being erased off the sizes of their lists."""
    theirs = RecipientList.objects.filter(members__recipient=recipient)
    versions = dict(theirs.values_list("pk", "updated_at"))
    recipient_id = recipient.pk

    def shrink() -> None:
        # A replacement may have added them while they were being erased.
        stale = set(SQL.column("remove_everywhere", recipient=recipient_id))
        for pk in versions:
            unchanged = RecipientList.objects.filter(pk=pk, updated_at=versions[pk])
            if not unchanged.update(size=F("size") - 1):
                stale.add(pk)
        for pk in stale:
            recount(pk)

    # Afterwards, or the erasure would hold its locks for as long as a replacement takes.
    transaction.on_commit(shrink, robust=True)


def as_batch(rows: dict[int, str]) -> str:
    """Encode recipients' cells as one line, for `put_rows`."""
    return orjson.dumps(rows, option=orjson.OPT_NON_STR_KEYS).decode()


def load_upload(
    upload: Upload, rows: Iterator[Row], refuse: Refuse, note: Note, save: uploads.Checkpoint
) -> None:
    opt_outs = OptOuts(upload.target, uploads.author_of(upload))

    def checkpoint(report: ListCounts) -> None:
        counts = {"members": report.members, "duplicates": report.duplicates}
        rare = {"shared mailboxes": report.shared_mailboxes, leavers.COUNT: opt_outs.count}
        save(counts | {name: count for name, count in rare.items() if count})

    entries = reading.read(opt_outs.save_from(rows), refuse)
    replace(upload.target, entries, refuse, checkpoint=checkpoint)


def _save(key: str, members: ids.IdSet, rows: _Rows) -> RecipientList:
    """Save a list's members. It writes only what differs, a range of ids at a time."""
    saved, _ = RecipientList.objects.select_for_update(no_key=True).get_or_create(key=key)
    rows.batches.seek(0)
    for batch in rows.batches:
        SQL.run("put_rows", list=saved.pk, rows=batch.decode())
    after = 0
    for run in members.runs():
        SQL.run("remove", list=saved.pk, after=after, upto=run[0] - 1)
        held = set(SQL.column("held", list=saved.pk, first=run[0], last=run[-1])[0] or ())
        if gone := held.difference(run):
            SQL.run("remove_some", list=saved.pk, recipients=sorted(gone))
        if new := [recipient for recipient in run if recipient not in held]:
            SQL.run("add", list=saved.pk, recipients=new)
        if saved.columns and (bare := [r for r in run if r in held and r not in rows.owners]):
            SQL.run("clear_rows", list=saved.pk, recipients=bare)
        after = run[-1]
    SQL.run("remove", list=saved.pk, after=after, upto=LAST_KEY)
    saved.size, saved.columns = len(members), rows.columns
    saved.save()
    return saved


@transaction.atomic
def recount(list_id: int) -> None:
    for saved in RecipientList.objects.select_for_update(no_key=True).filter(pk=list_id):
        saved.size = saved.members.count()
        saved.save()


def change(
    key: str,
    add: list[ListRow],
    remove: Iterable[ListRow],
    refuse_add: Refuse,
    refuse_remove: Refuse,
) -> Changed:
    leaving, _ = Reader(refuse_remove).people([entry._replace(others=None) for entry in remove])
    with transaction.atomic():
        saved = membership.lock(key)
        reader = Reader(refuse_add, saved.columns)
        joining, rows = reader.people(add)
        if not set(joining).isdisjoint(leaving):
            raise Invalid("remove", "Names someone whom `add` names too.")
        removed = SQL.run("remove_listed", list=saved.pk, recipients=leaving)
        added = SQL.run("add_missing", list=saved.pk, recipients=joining)
        if rows:
            SQL.run("put_rows", list=saved.pk, rows=membership.as_batch(rows))
        if added or removed or rows:
            saved.size, saved.columns = saved.size + added - removed, list(reader.columns)
            saved.save()
    # As after a replacement: an erasure could not see the new members yet.
    if erased := SQL.column("erased_among", recipients=joining):
        SQL.run("remove_listed", list=saved.pk, recipients=erased)
        membership.recount(saved.pk)
    return Changed(added, removed, reader.shared_mailboxes)
