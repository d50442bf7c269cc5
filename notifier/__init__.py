"""The core: takes requests, sends messages and records what happened."""
