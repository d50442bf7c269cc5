"""Ends the fan-outs that have run out of people or of time."""

from notifier import pending
from notifier.sql import Statements

SQL = Statements(__file__)


def end_due() -> None:
    """Expire fan-outs whose time is up, and close those that have nothing more under way."""
    SQL.run("expire")
    pending.expedite_stopped()
    SQL.run("close")
