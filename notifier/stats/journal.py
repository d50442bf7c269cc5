"""The journal of changes to the counts. Writers only append, so none waits for another."""

import time

import orjson

from notifier import accounts, channels
from notifier.codes import Metric
from notifier.sql import Statements

SQL = Statements(__file__)

BATCH_SIZE = 20_000
_SLICE_SECONDS = 1.0


def add(metric: Metric, channel: int, *, type: int | None = None, account: str = "") -> None:
    """Count something that no delivery records, on today's date."""
    SQL.run("add", metric=metric.value, channel=int(channel), type=type or 0, account=account)


def roll_up() -> None:
    """Move the journal into the daily counts.

    Prices are applied here, once, so a later price leaves earlier costs as they are.
    """
    terms = orjson.dumps([_terms(account) for account in accounts.current()]).decode()
    deadline = time.monotonic() + _SLICE_SECONDS
    while time.monotonic() < deadline:
        if SQL.column("roll_up", accounts=terms, limit=BATCH_SIZE)[0] < BATCH_SIZE:
            return


def _terms(account: accounts.LiveAccount) -> dict[str, object]:
    by_segment = channels.spec_for(account.settings.provider.channel).count_segments
    return {
        "id": account.id,
        "has_receipts": account.settings.receipts,
        "price": account.settings.price,
        "unit": Metric.SEGMENTS if by_segment else Metric.ACCEPTED,
    }
