"""Loads notifications with their types, which every batch and chunk starts with.

The ORM takes longer to write this join than PostgreSQL does to run it.
"""

import json
from collections.abc import Iterable
from functools import lru_cache

from notifier.models import Notification, NotificationType, TemplateVersion
from notifier.sql import Statements

SQL = Statements(__file__)


def load(ids: Iterable[int]) -> dict[int, Notification]:
    """Load notifications by id.

    Their types and template versions are shared, so do not change those.
    """
    found = {}
    for row in Notification.objects.raw(SQL.text["notifications"], {"ids": list(set(ids))}):
        joined = vars(row)
        row.type = type_from_json(joined.pop("type_json"))
        if template_version := joined.pop("template_version_json"):
            row.template_version = _template_version(template_version)
        found[row.pk] = row
    return found


# Each cache's key is the row itself, so it is never stale.
@lru_cache(maxsize=256)
def type_from_json(row: str) -> NotificationType:
    return NotificationType(**json.loads(row))


@lru_cache(maxsize=256)
def _template_version(row: str) -> TemplateVersion:
    return TemplateVersion(**json.loads(row))
