"""Triggers: users' events schedule a type for them, restart its clock, and stop it.

A triggered message is an ordinary notification with a `sendAt`, so it costs nothing while it waits.
`scheduling.py` follows each batch of events, `stopping.py` cancels, and `outcomes.py` notes how
each message ended.
"""
