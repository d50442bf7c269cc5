"""Carries a caller's trace into the logs and, if a collector is named, into spans."""
