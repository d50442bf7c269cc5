"""The other columns of a list's file, which a campaign's templates see as `row`."""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from campaigns.lists.models import ListMember, RecipientList
from notifier.models import Recipient
from notifier.sql import Statements

SQL = Statements(__file__)

VARIABLE = "row"

_NUMBER_OR_TIME = re.compile(r"[-+]?[0-9][-+0-9.,:/ TZ]*")


class Cells(dict[str, Any]):
    """A member's cells. It is hashable, so that people with equal rows share one rendering."""

    def __init__(self, cells: str | None = None) -> None:
        super().__init__(orjson.loads(cells) if cells else ())
        self._hash = hash(cells)

    def __hash__(self) -> int:  # type: ignore[override]
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # A template may run in another process, which has no models to import.
        return dict, (dict(self),)


def load(list_id: int, recipients: Sequence[int]) -> dict[int, Cells]:
    """Return the rows of those who are on the list."""
    found = SQL.rows("of_members", list=list_id, recipients=list(recipients))
    return {recipient: Cells(cells) for recipient, cells in found}


def first(saved: RecipientList) -> Cells:
    """Return the row of the first member who has one."""
    return Cells(next(iter(SQL.column("first", list=saved.pk)), None))


def stand_in(saved: RecipientList) -> Cells:
    """Return a row for a tester who is not on the list.

    It has a real row's shape, and nobody's data.
    """
    model = first(saved)
    made_up = {name: _made_up(name, model.get(name, "")) for name in saved.columns}
    return Cells(orjson.dumps(made_up).decode())


def by_list(recipient: Recipient) -> dict[str, Cells]:
    theirs = ListMember.objects.filter(recipient=recipient, cells__isnull=False)
    return {key: Cells(cells) for key, cells in theirs.values_list("list__key", "cells")}


def _made_up(name: str, value: Any) -> Any:
    match value:
        case dict():
            return {key: _made_up(key, inner) for key, inner in value.items()}
        case list():
            return [_made_up(name, inner) for inner in value[:1]]
        case bool() | None:
            return value
        case int() | float():
            return 1
    if _NUMBER_OR_TIME.fullmatch(value):
        return re.sub("[0-9]", "1", value)
    return "https://example.com/" if value.startswith(("http://", "https://")) else f"[{name}]"
