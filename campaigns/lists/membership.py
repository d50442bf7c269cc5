"""Replaces a list's members all at once, so that no campaign ever reads half a list."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, ProtectedError

from campaigns.lists.models import RecipientList
from notifier.errors import Conflict, NotFound, Refusal
from notifier.fanout.planning import LAST_KEY
from notifier.imports import uploads
from notifier.imports.files import cells
from notifier.imports.files.rows import Columns, Refuse, Refused, Row
from notifier.imports.loading import ids
from notifier.models import Recipient
from notifier.models.uploads import Upload
from notifier.sql import Statements

SQL = Statements(__file__)

UPLOAD_KIND = "list"
COLUMNS = Columns(required=("userId",))
_ANALYZE_FROM = 10_000

# A user id, after the number of its row.
Numbered = tuple[int, str]


class ListCounts(NamedTuple):
    members: int
    duplicates: int


class NoMembers(Refusal):
    pass


def get(key: str) -> RecipientList:
    try:
        return RecipientList.objects.get(key=key)
    except RecipientList.DoesNotExist:
        raise NotFound("unknown_list", "No list has this id.", field="listId") from None


def replace(
    key: str,
    user_ids: Iterable[Numbered],
    refuse: Refuse,
    *,
    may_be_empty: bool = False,
    checkpoint: Callable[[ListCounts], object] = lambda report: None,
) -> ListCounts:
    """Creates or replaces a list. `checkpoint` runs in the transaction that does."""
    members, duplicates, unknown = ids.IdSet(), 0, 0
    for batch in ids.batches(user_ids):
        found = ids.find([user_id for _, user_id in batch])
        for (number, user_id), recipient in zip(batch, found, strict=True):
            if recipient is None:
                unknown += 1
                refuse(Refused(number, "userId", "No user has this id.", user_id))
        known = list(filter(None, found))
        duplicates += len(known) - members.add(known)
    if not members and not may_be_empty:
        detail = "Every row was refused, so the list was not changed."
        advice = " Import the users first." if unknown else ""
        raise NoMembers("no_known_users", detail + advice)
    report = ListCounts(len(members), duplicates)
    with transaction.atomic():
        saved = _save(key, members)
        checkpoint(report)
    if report.members >= _ANALYZE_FROM:
        SQL.run("analyze")
    # An erasure does not see members that are not committed yet. Each of the two looks again after
    # its own commit, so the later one finds them, and no recipient has to be locked.
    if gone := SQL.run("remove_erased", list=saved.pk):
        _recount(saved.pk)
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
    """Takes someone who is being erased off the sizes of their lists."""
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
            _recount(pk)

    # Afterwards, or the erasure would hold its locks for as long as a replacement takes.
    transaction.on_commit(shrink, robust=True)


def read(
    rows: Iterable[Row], refuse: Refuse, clean: Callable[[object], str] = cells.identifier
) -> Iterator[Numbered]:
    for number, row in rows:
        try:
            yield number, clean(row["userId"])
        except ValueError as error:
            refuse(Refused.of(number, "userId", str(error), row["userId"]))


def unknown_users(rows: Iterable[Row]) -> Iterator[str]:
    """The only rows to which an import of users can make a difference."""
    for batch in ids.batches(user_id for _, user_id in read(rows, lambda refused: None)):
        found = ids.find(batch)
        yield from (user_id for user_id, known in zip(batch, found, strict=True) if not known)


def load_upload(
    upload: Upload, rows: Iterator[Row], refuse: Refuse, save: uploads.Checkpoint
) -> None:
    user_ids = read(rows, refuse)
    replace(upload.target, user_ids, refuse, checkpoint=lambda report: save(report._asdict()))


def _save(key: str, members: ids.IdSet) -> RecipientList:
    """Writes only what differs, a range of ids at a time."""
    saved, _ = RecipientList.objects.select_for_update(no_key=True).get_or_create(key=key)
    after = 0
    for run in members.runs():
        SQL.run("remove", list=saved.pk, after=after, upto=run[0] - 1)
        held = set(SQL.column("held", list=saved.pk, first=run[0], last=run[-1])[0] or ())
        if gone := held.difference(run):
            SQL.run("remove_some", list=saved.pk, recipients=sorted(gone))
        if new := [recipient for recipient in run if recipient not in held]:
            SQL.run("add", list=saved.pk, recipients=new)
        after = run[-1]
    SQL.run("remove", list=saved.pk, after=after, upto=LAST_KEY)
    saved.size = len(members)
    saved.save()
    return saved


@transaction.atomic
def _recount(list_id: int) -> None:
    for saved in RecipientList.objects.select_for_update(no_key=True).filter(pk=list_id):
        saved.size = saved.members.count()
        saved.save()
