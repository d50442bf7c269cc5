"""Matches: their schedule, entries and lineups, and the reminders that follow from them."""

# The core keeps this app's old import paths working too.
import notifier  # noqa: F401
