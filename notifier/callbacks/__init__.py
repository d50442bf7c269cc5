"""Tells callers what became of their notifications."""
