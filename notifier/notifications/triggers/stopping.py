"""Cancels triggered messages, and notes why in their `origin`, where history shows it."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import orjson
from django.db import transaction

from notifier import pending
from notifier.codes import NotificationKind, TriggerState
from notifier.models import Notification, Pending
from notifier.notifications.triggers import outcomes, waiting
from notifier.notifications.triggers.waiting import Waiting
from notifier.sql import Statements


class StopReason(StrEnum):
    UNLESS = "unless"
    # The event was repeated after a worker had taken this message, so another took its place.
    REPEATED = "repeated"
    TRIGGER_CHANGED = "trigger_changed"
    RESTORED = "restored"


SQL = Statements(__file__, **{reason.name.lower(): f"'{reason}'" for reason in StopReason})

# For one tick. The claim refuses the others meanwhile.
_AT_A_TIME = 1000


class Stop(NamedTuple):
    reason: StopReason
    # The `unless` event.
    event: str | None = None


def outdated(ids: list[int]) -> dict[int, Stop]:
    """Return those of these messages that must not go, by what is stored now."""
    rows = SQL.rows("outdated", ids=ids) if ids else []
    return {pk: Stop(StopReason(reason), event) for pk, reason, event in rows}


def stop(messages: Sequence[Waiting], stops: Mapping[int, Stop]) -> list[Waiting]:
    """Cancel those of these locked messages that have a stop, and return all that have not ended.

    One that is untouched ends here, which spares the workers. Any other is left to its claim.
    """
    chosen = {m.id: m for m in messages if m.id in stops and not m.is_cancelled}
    ended = {pk for pk, message in chosen.items() if message.is_untouched}
    if chosen:
        rows = [{"id": pk, "ends": pk in ended, **stops[pk]._asdict()} for pk in chosen]
        SQL.run("cancel", rows=orjson.dumps(rows).decode())
    pending.delete_waiting([row for pk in ended for row in chosen[pk].rows])
    if begun := [row for pk in chosen.keys() - ended for row in chosen[pk].rows]:
        pending.expedite(Pending.objects.filter(pk__in=begun))
    outcomes.record(dict.fromkeys(ended, TriggerState.STOPPED))
    outcomes.note_first_sends([pk for pk in chosen if stops[pk].reason == StopReason.RESTORED])
    return [
        m._replace(is_cancelled=True) if m.id in chosen else m
        for m in messages
        if m.id not in ended
    ]


def stop_outdated(ids: list[int]) -> None:
    if stops := outdated(ids):
        with transaction.atomic():
            stop(waiting.lock(list(stops)), stops)


def check_before_sending(notifications: Iterable[Notification]) -> None:
    """Stop those of a worker's notifications that a change of trigger or a restore has outdated."""
    stop_outdated([n.pk for n in notifications if n.kind == NotificationKind.TRIGGERED])


def stop_those_of_changed_triggers() -> None:
    stop_outdated(SQL.column("of_changed_triggers", limit=_AT_A_TIME))
