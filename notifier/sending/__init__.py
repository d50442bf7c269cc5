"""The one sending path: prepare, take rate-limit tokens, claim, call, record.

A task's own thread prepares, draws and claims. The courier's thread makes the calls, and the
recorder's thread stores their outcomes, so a task never waits for a provider.
"""
