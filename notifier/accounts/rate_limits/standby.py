"""A simpler token bucket and circuit breaker in PostgreSQL, for critical messages without Redis.

Redis may be away for some workers only. So this bucket has a share of the account's rate, and while
it is in use, Redis's bucket keeps to the rest.
"""

from collections.abc import Sequence
from itertools import accumulate

from notifier.accounts import REFRESH_SECONDS, LiveAccount
from notifier.sql import Statements

SQL = Statements(__file__)

SHARE = 0.8
# How long it counts as in use after tokens were taken.
_IN_USE_SECONDS = 5


def acquire(
    account: LiveAccount, depth: float, refill: float, costs: Sequence[int]
) -> tuple[int, float, bool]:
    """Take tokens.

    Return how many messages may go, the seconds until more may, and whether the circuit is open.
    """
    spent = list(accumulate(costs))
    # A message that is too long for the bucket borrows what it lacks.
    needed = [total - cost + min(cost, depth) for total, cost in zip(spent, costs, strict=True)]
    [(granted, wait, circuit_open)] = SQL.rows(
        "acquire",
        account=account.id,
        depth=depth,
        refill=refill,
        spent=spent,
        needed=[float(units) for units in needed],
        in_use=_IN_USE_SECONDS,
        # By then every worker has read that it is in use.
        notice=REFRESH_SECONDS + 0.1,
    )
    return granted, wait, circuit_open


def report(
    account: LiveAccount, *, answered: int, failed: int, pause: float, threshold: int, rest: float
) -> None:
    """Open the circuit for `pause` seconds, or for `rest` after `threshold` failures in a row."""
    numbers = {"answered": answered, "failed": failed, "threshold": threshold}
    SQL.run("report", account=account.id, pause=pause, rest=rest, **numbers)
