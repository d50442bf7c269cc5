"""Matches: their schedule, entries and lineups, and the reminders that follow from them."""
