"""Leaving a type of message from the message itself, with no login."""
