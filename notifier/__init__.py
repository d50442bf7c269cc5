"""The core: takes requests, sends messages and records what happened."""

from notifier import old_paths

old_paths.install()
