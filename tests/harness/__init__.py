"""Starts real services for tests, and talks to them."""
