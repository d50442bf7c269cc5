"""Loads notifications with their types, which every batch and chunk starts with.

The ORM takes longer to write this join than PostgreSQL does to run it.
"""

import json
from collections.abc import Iterable
from functools import lru_cache

from django.db.models import Model

from notifier.models import Notification, NotificationType, TypeOptions, Wording
from notifier.sql import Statements


def _columns(model: type[Model]) -> str:
    return ", ".join(str(field.column) for field in model._meta.fields)


SQL = Statements(
    __file__,
    notification_columns=_columns(Notification),
    type_columns=_columns(NotificationType),
    option_columns=_columns(TypeOptions),
)


def load(ids: Iterable[int]) -> dict[int, Notification]:
    """Their types and wordings are shared within the process, so only read those."""
    found = {}
    for row in Notification.objects.raw(SQL.text["notifications"], {"ids": list(set(ids))}):
        joined = vars(row)
        row.type = _type(joined.pop("type_json"), joined.pop("options_json"))
        if wording := joined.pop("wording_json"):
            row.wording = _wording(wording)
        found[row.pk] = row
    return found


# Each cache's key is the row itself, so it is never stale.
@lru_cache(maxsize=256)
def _type(row: str, options: str | None) -> NotificationType:
    type = NotificationType(**json.loads(row))
    type.options = TypeOptions(**json.loads(options)) if options else TypeOptions()
    return type


@lru_cache(maxsize=256)
def _wording(row: str) -> Wording:
    return Wording(**json.loads(row))
