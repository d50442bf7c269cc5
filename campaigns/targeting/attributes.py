"""Samples people, to find the attributes and zones in use and who meets a condition."""

from collections.abc import Sequence

from django.db import connection

from campaigns.targeting import condition_sql
from campaigns.targeting.conditions import Condition
from campaigns.targeting.selection import RECIPIENT, Selection
from campaigns.targeting.times import Start
from notifier.models import Recipient
from notifier.sql import Statements

SQL = Statements(__file__)

_MOST_NAMES = 200
_MOST_PEOPLE_FOR_NAMES = 10_000
_NEWEST = 100
_MOST_VALUES = 5
# A value that fewer people share could be somebody's own, such as their name.
_FEWEST_SHARING = 3


def names() -> list[str]:
    """Return the commonest attribute names, in a sample of everyone and the newest people."""
    return sorted(SQL.column("names", recipients=_some(), limit=_MOST_NAMES), key=str.casefold)


def event_names() -> list[str]:
    return sorted(SQL.column("event_names", recipients=_some(), limit=_MOST_NAMES))


def _some() -> list[int]:
    keys = Selection().sample(None).keys
    keys = keys[:: len(keys) // _MOST_PEOPLE_FOR_NAMES + 1]
    keys += Recipient.objects.order_by("-pk").values_list("pk", flat=True)[:_NEWEST]
    return keys


def common_values(name: str, keys: list[int]) -> list[str]:
    return SQL.column(
        "values", name=name, recipients=keys, fewest=_FEWEST_SHARING, limit=_MOST_VALUES
    )


def zones(keys: list[int]) -> list[str]:
    return SQL.column("zones", recipients=keys)


def count_meeting(each: Sequence[Condition], keys: list[int]) -> list[int]:
    """Count how many of these people meet each condition, taken alone."""
    tests = [condition_sql.to_sql(condition, Start.parse(None)) for condition in each]
    counts = ", ".join(f"count(*) FILTER (WHERE {sql})" for sql, _ in tests)
    query = f"SELECT {counts} FROM unnest(%s::bigint[]) AS m (id) {RECIPIENT}"
    with connection.cursor() as cursor:
        cursor.execute(query, [*(p for _, parameters in tests for p in parameters), keys])
        return list(cursor.fetchone())
