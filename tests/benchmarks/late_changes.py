"""A side is announced, and then the start moves, while a large reminder is going out."""

import os
import time
from collections import Counter

from tests.benchmarks import matchday
from tests.benchmarks.figures import Figure
from tests.harness.waiting import wait_until

PEOPLE = int(os.environ.get("MATCH_DAY_PEOPLE", "1000000"))

_SENT = """
SELECT t.key, count(*), count(*) FILTER (WHERE variables::json ->> 2 <> '0'),
    extract(epoch FROM max(claimed_at))::float
FROM notifier_delivery d JOIN notifier_notification n ON n.id = d.notification
JOIN notifier_notificationtype t ON t.id = n.type_id
WHERE n.origin ->> 'matchId' = %s AND d.status = 3 GROUP BY t.key
"""
_AFFECTED = """
SELECT count(*) FROM matches_entry e JOIN matches_match m ON m.id = e.match_id
WHERE m.key = %s AND players && ARRAY(
    SELECT id FROM matches_player WHERE match_id = m.id AND key = 'north-12'
)
"""


def match_day(world):
    world.populate(PEOPLE)
    api, match = world.api, matchday.enter(world, PEOPLE, lineup=False)
    log, patience = world.receiver.pushes(), 300 + PEOPLE / 1000

    began = time.time()
    api.schedule(match, 1800)
    wait_until(lambda: len(log) >= PEOPLE // 4, timeout=patience)
    announced = time.time()
    api.call("PUT", f"/matches/{match}/lineup", {"sides": matchday.first_side()})
    wait_until(lambda: len(log) >= PEOPLE // 2, timeout=patience)
    # By too little for anyone to be reminded twice.
    api.schedule(match, 1680 - (time.time() - began))
    wait_until(
        lambda: all(job["status"] == "finished" for job in api.get(f"/matches/{match}")["jobs"]),
        timeout=patience,
        interval=1,
    )

    sent = {kind: figures for kind, *figures in world.sql(_SENT, [match])}
    (reminders, reminders_with_news, last_reminder), (alerts, _, last_alert) = map(
        sent.get, ["lineup_reminder", "lineup_alert"]
    )
    [(affected,)] = world.sql(_AFFECTED, [match])
    assert (reminders, reminders_with_news + alerts) == (PEOPLE, affected)
    pushes_each = Counter(Counter(number for _, number in log).values())
    assert pushes_each == {1: PEOPLE - alerts, 2: alerts}, pushes_each
    yield Figure(f"A side and a move during {PEOPLE:,} reminders: alerts", alerts)
    yield Figure("From the side until the last alert", last_alert - announced, "s", under=60)
    yield Figure("From the side until the last reminder", last_reminder - announced, "s")
