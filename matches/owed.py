"""The rule for who is owed a message.

A person's deliveries are the only record of what they have been told. They are owed a reminder
unless one has given them the start, and an alert if they hold an absent player whom no message has
named. A run sends to whoever is owed when their turn comes, so running again is always safe.

Without `follow_changes`, any start counts as the start, and any absent player as all of them.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from matches.models import Match
from notifier.codes import Status
from notifier.models import Fanout, Notification

MOST_ALERTS = 3
# How long a message counts for. It is a minute short of a day, so that a match put off by exactly
# a day always gets a new reminder.
ONE_DAY = timedelta(days=1, minutes=-1)
_NOTICEABLY_EARLIER = timedelta(minutes=5)

# Not to be sent again: it has gone out, or may have.
_SPENT = frozenset({Status.SENDING, Status.SENT, Status.DELIVERED, Status.UNKNOWN})
_MISSED = frozenset({Status.FAILED, Status.SKIPPED})


class Message(NamedTuple):
    """One delivery of a reminder or an alert."""

    notification: int
    run: int
    status: int
    absent_count: int
    # The ids of the absent players.
    absent: Collection[str]


class Alert(NamedTuple):
    """One fan-out of the first, second or third alert, and the match's other messages."""

    run: int
    notification: int
    follows_changes: bool
    # The notifications of all the alerts, in order.
    alerts: Sequence[int]
    # The runs of the reminders whose news of players counts, and of those whose start does.
    reminders: Collection[int]
    standing_reminders: Collection[int]
    # Whether a reminder was going out when this run began, and which run that is, once it has one.
    beside_reminder: bool
    reminding: int | None


def is_reminded(messages: Iterable[Message], standing: Collection[int]) -> bool:
    return any(message.run in standing and message.status in _SPENT for message in messages)


def why_no_alert(absent: set[str], messages: Sequence[Message], alert: Alert) -> str | None:
    """Return why someone with these absent players is not owed this alert, or None if they are."""
    if not absent:
        return "All their players are in the lineup."
    reminders, alerts = _heard(messages, alert)
    if _covers(reminders, absent, alert):
        return "Their reminder had already told them of their absent players."
    if _covers(reminders + alerts, absent, alert):
        return "An alert had already told them of their absent players."
    had = {message.notification for message in alerts}
    if alert.notification != next((pk for pk in alert.alerts if pk not in had), None):
        return "This alert is for people who have had another number of alerts for the match."
    if alert.beside_reminder and _awaits_reminder(messages, alert):
        return "Their reminder was still to come, and carries the same news."
    return None


def already_named(messages: Sequence[Message], alert: Alert) -> frozenset[str]:
    reminders, alerts = _heard(messages, alert)
    return frozenset(player for message in reminders + alerts for player in message.absent)


def _heard(messages: Sequence[Message], alert: Alert) -> tuple[list[Message], list[Message]]:
    """Return the reminders, and the alerts, whose news of players counts."""
    # What this run has sent to one of their devices must still go to the others.
    spent = [m for m in messages if m.status in _SPENT and m.run != alert.run]
    reminders = [m for m in spent if m.run in alert.reminders and m.status != Status.UNKNOWN]
    return reminders, [m for m in spent if m.notification in alert.alerts]


def _covers(messages: Sequence[Message], absent: set[str], alert: Alert) -> bool:
    if alert.follows_changes:
        return not absent.difference(*(message.absent for message in messages))
    return any(message.absent_count for message in messages)


def _awaits_reminder(messages: Sequence[Message], alert: Alert) -> bool:
    missed = any(m.run == alert.reminding and m.status in _MISSED for m in messages)
    return not missed and not is_reminded(messages, alert.standing_reminders)


def still_counts(sent_at: datetime, match: Match, now: datetime) -> bool:
    """Return whether what was said of the players then need not be said again."""
    return match.follow_changes or now - sent_at < ONE_DAY


def still_valid(reminders: Iterable[Fanout], match: Match, now: datetime) -> set[int]:
    """Return the reminder's fan-outs whose people need no other reminder."""
    return {
        run.pk
        for run in reminders
        if now - run.starts_at < ONE_DAY and not gave_too_late_a_start(run, match)
    }


def gave_too_late_a_start(reminder: Fanout, match: Match) -> bool:
    if not (match.follow_changes and match.starts_at):
        return False
    return _start_given(reminder) - match.starts_at > _NOTICEABLY_EARLIER


def never_repeated(reminder: Fanout, reminders: Iterable[Fanout]) -> bool:
    """Return whether every later fan-out has left this one's people alone."""
    return all(
        later.starts_at - reminder.starts_at < ONE_DAY
        and _start_given(reminder) - _start_given(later) <= _NOTICEABLY_EARLIER
        for later in reminders
        if later.pk > reminder.pk
    )


def _start_given(reminder: Fanout) -> datetime:
    return reminder.starts_at + timedelta(seconds=reminder.parameters["seconds_left"])


def needs_new_reminder(
    latest: Notification, reminders: Iterable[Fanout], match: Match, now: datetime
) -> bool:
    """Return whether some of those who got this notification are owed another."""
    its_runs = [run for run in reminders if run.notification_id == latest.pk]
    return len(still_valid(its_runs, match, now)) < len(its_runs)
