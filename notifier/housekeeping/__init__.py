"""Removes what is too old to keep."""
