"""Daily counts of what was sent, what became of it and what it cost.

Triggers on the delivery table append every statement's net change to a journal. A tick rolls that
up into `DailyCount`, from which reports are read. The triggers are in the migration named `stats`.
"""
