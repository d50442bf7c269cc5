"""Campaigns: one message to a chosen audience, run and stopped by marketing."""

# The core keeps this app's old import paths working too.
import notifier  # noqa: F401
