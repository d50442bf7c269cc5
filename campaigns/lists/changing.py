"""Adds some members to a list and removes some, in one transaction."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction

from campaigns.lists import membership
from campaigns.lists.membership import SQL
from campaigns.lists.reading import ListRow, Reader
from notifier.errors import Invalid
from notifier.imports.files.rows import Refuse


class Changed(NamedTuple):
    added: int
    removed: int
    shared_mailboxes: int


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
