"""Keeps work that was due from becoming work for later when the clock steps back."""

import logging
from datetime import UTC, datetime, timedelta

from notifier import pending
from notifier.sql import Statements

logger = logging.getLogger(__name__)
SQL = Statements(__file__)

# How far the clock may have run between the last tick and its step.
_UNSEEN = timedelta(seconds=2)
# A chunk that was under way at the step ends later, and stores times from before it.
_REWINDS = 5
_last_seen = datetime.min.replace(tzinfo=UTC)
_rewinds_to_come: list[datetime] = []


def follow_clock() -> None:
    """Compare the database's clock with the last tick's, and act if it has gone back."""
    global _last_seen
    [now] = SQL.column("now")
    if now < _last_seen:
        logger.warning("The clock has stepped back by about %s", _last_seen - now)
        before = _last_seen + _UNSEEN
        pending.expedite_due_before(before)
        _rewinds_to_come[:] = [before] * _REWINDS
    if _rewinds_to_come:
        before = _rewinds_to_come.pop()
        SQL.run("rewind_chunks", before=before)
        SQL.run("rewind_fanouts", before=before)
    _last_seen = now
