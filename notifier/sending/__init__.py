"""The one sending path: prepare, take rate-limit tokens, claim, call, record.

The task's thread loads recipients, renders, takes rate-limit tokens and claims deliveries. The
sender's thread makes the calls and the recorder's stores their outcomes, so a task never waits for
a provider.
"""
