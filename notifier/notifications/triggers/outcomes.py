"""Notes how each triggered message ended, for marketing's counts and for `once`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from notifier.codes import NOT_REACHED, Status, TriggerState
from notifier.deliveries import Delivery
from notifier.sql import Statements

SQL = Statements(__file__)


def finish(made: Mapping[int, Sequence[Delivery]]) -> None:
    """Note how locked messages have ended, given the deliveries of each."""
    states = {pk: _state_after(own) for pk, own in made.items()}
    record(states)
    sent = (pk for pk, state in states.items() if state == TriggerState.SENT)
    if whole := [pk for pk in sent if all(each.status != Status.CANCELLED for each in made[pk])]:
        SQL.run("forget_late_stops", ids=whole)


def _state_after(made: Sequence[Delivery]) -> TriggerState:
    """Return the state of a finished message. One that may have arrived counts as sent."""
    statuses = {delivery.status for delivery in made}
    if statuses - NOT_REACHED:
        return TriggerState.SENT
    if Status.FAILED in statuses:
        return TriggerState.FAILED
    return TriggerState.STOPPED if Status.CANCELLED in statuses else TriggerState.SKIPPED


def record(states: Mapping[int, TriggerState]) -> None:
    """Store the states of messages whose notifications are locked."""
    if states:
        SQL.run("record", ids=list(states), states=[state.value for state in states.values()])
        note_first_sends([pk for pk, state in states.items() if state == TriggerState.SENT])


def note_first_sends(ids: list[int]) -> None:
    """Note that these messages have gone, or may have."""
    if ids:
        SQL.run("note_first_sends", ids=ids)


def already_sent(pairs: Iterable[tuple[int, int]]) -> set[tuple[int, int]]:
    """Return each of these (recipient, type) whose person has ever had that type by its trigger."""
    columns = [list(column) for column in zip(*pairs, strict=True)]
    if not columns:
        return set()
    return set(SQL.rows("already_sent", recipients=columns[0], types=columns[1]))


def counts(types: list[int]) -> dict[int, Counter[TriggerState]]:
    """Count each type's messages by their state, as far back as history goes."""
    found: defaultdict[int, Counter[TriggerState]] = defaultdict(Counter)
    for type, state, count in SQL.rows("counts", types=types):
        found[type][TriggerState(state)] += count
    return found
