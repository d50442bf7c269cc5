"""Turns a condition on a time into SQL."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from django.conf import settings

from campaigns.targeting import conditions, local_times, times
from campaigns.targeting.times import Start
from notifier.tracking.user_events import MOST_MINUTES_AHEAD

# SQL about the recipient `r`, with its parameters.
Sql = tuple[str, list[Any]]

_OPERATORS = conditions.COMPARISONS | {"eq": "=", "ne": "="}
_ATTRIBUTE = f"""
    SELECT text, CASE
        WHEN text ~ '^{times.WITH_OFFSET}$' THEN text::timestamptz
        WHEN text ~ '^{times.WITHOUT_OFFSET}$' THEN text::timestamp AT TIME ZONE %s
    END AS at FROM (SELECT r.attributes ->> %s AS text) AS attribute
"""


def subject(field: str) -> Sql:
    """Return a query for the field's time as `at`, which is null if the person has none."""
    if field == conditions.CREATED_AT:
        return "SELECT r.created_at AS at", []
    if field == conditions.LAST_CLICK:
        return "SELECT (SELECT at FROM notifier_lastclick WHERE recipient_id = r.id) AS at", []
    if field.startswith(conditions.EVENT):
        last = "SELECT at FROM notifier_lastevent WHERE recipient_id = r.id AND name = %s"
        return f"SELECT ({last}) AS at", [field.removeprefix(conditions.EVENT)]
    return _ATTRIBUTE, [settings.TIME_ZONE, field.removeprefix(conditions.ATTRIBUTE)]


def predicate(field: str, op: str, value: Any, start: Start) -> Sql:
    """Return the test of a `subject`. The caller negates it for a negative condition."""
    if op == "exists":
        return "at IS NOT NULL", []
    if op == "anniversary":
        return _anniversary(field, value, start)
    if op in conditions.RELATIVE:
        return _age(op, value, start)
    operator, zone = _OPERATORS[op], settings.TIME_ZONE
    if times.is_day(value):
        return f"(at AT TIME ZONE %s)::date {operator} %s::date", [zone, value]
    if times.is_time(value) and not times.has_offset(value):
        return f"at {operator} (%s::timestamp AT TIME ZONE %s)", [value, zone]
    return f"at {operator} %s::timestamptz", [value]


def _age(op: str, days: int, start: Start) -> Sql:
    limit, parameters = "%s", [start.days_before(days, settings.TIME_ZONE).isoformat()]
    if start.is_local:
        limit, parameters = _by_zone(lambda zone: start.days_before(days, zone))
    if op == "olderThanDays":
        return f"at < {limit}::timestamptz", parameters
    # A date that is still to come is not within the last days, but a caller's clock may be ahead.
    latest = f"statement_timestamp() + interval '{MOST_MINUTES_AHEAD:d} minutes'"
    return f"at BETWEEN {limit}::timestamptz AND {latest}", parameters


def _anniversary(field: str, days_ahead: int, start: Start) -> Sql:
    # An attribute's date is taken as written, so that no offset moves a birthday.
    day, zone = "CASE WHEN at IS NOT NULL THEN left(text, 10)::date END", []
    if conditions.holds_time(field):
        day, zone = "(at AT TIME ZONE %s)::date", [settings.TIME_ZONE]
    today, parameters = _by_zone(lambda zone: start.day_in(zone) + timedelta(days_ahead))
    # Adding years to 29 February gives the 28th in a year that has no 29th.
    years = "make_interval(years => (date_part('year', today) - date_part('year', day))::int)"
    days = f"SELECT {day} AS day, {today}::date AS today OFFSET 0"
    sql = f"SELECT day < today AND day + {years} = today FROM ({days}) AS days"
    return sql, [*zone, *parameters]


def _by_zone(value_in: Callable[[str], date]) -> Sql:
    """Look up a value by the person's zone, which PostgreSQL may not know and would refuse."""
    values = {zone: value_in(zone).isoformat() for zone in local_times.zones()}
    unset = value_in(settings.TIME_ZONE).isoformat()
    return "coalesce(%s::jsonb ->> r.timezone, %s)", [json.dumps(values), unset]
