"""Keeps work that was due from becoming work for later when the clock steps back."""

import logging
from datetime import UTC, datetime

from notifier import pending
from notifier.sql import Statements

logger = logging.getLogger(__name__)
SQL = Statements(__file__)

_last_seen = datetime.min.replace(tzinfo=UTC)


def follow_clock() -> None:
    """Compare the database's clock with the last tick's, and act if it has gone back."""
    global _last_seen
    [now] = SQL.column("now")
    if now < _last_seen:
        logger.warning("The clock has stepped back by about %s", _last_seen - now)
        pending.expedite_accepted_in_the_future()
        SQL.run("rewind_chunks", before=_last_seen)
        SQL.run("rewind_fanouts", before=_last_seen)
    _last_seen = now
