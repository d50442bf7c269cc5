"""Notes why a single message is waiting when none of its accounts takes anything.

It makes no call then, so without this note its history could say only that it expired.
"""

from collections.abc import Sequence

import orjson

from notifier.accounts import LiveAccount
from notifier.sending.work import Attempt, Route
from notifier.sql import Statements

SQL = Statements(__file__)


def note(attempts: Sequence[Attempt], route: Route) -> None:
    """Record why these deliveries wait, once each.

    With no call made, history could only say "expired".
    """
    SQL.run(
        "note",
        keys=orjson.dumps([tuple(attempt.key) for attempt in attempts]).decode(),
        detail=" and ".join(map(_why_unavailable, route)),
    )


def _why_unavailable(account: LiveAccount) -> str:
    if account.disabled:
        return f"{account.name} was disabled"
    if account.fault:
        return f"{account.name} was refusing our account"
    return f"{account.name} was failing, overloaded or out of reach"
