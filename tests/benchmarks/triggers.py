"""How fast events start and stop messages, and what a million that wait cost everyone else."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from uuid import uuid4

from tests.benchmarks import processor
from tests.benchmarks.figures import Figure, percentile
from tests.benchmarks.latency import traffic
from tests.harness.waiting import wait_until

SECONDS = int(os.environ.get("BENCH_EVENT_SECONDS", 30))
WAITING = int(os.environ.get("BENCH_WAITING", 1_000_000))
_CALLERS, _BATCH, _PEOPLE = 2, 1000, 20_000
_SENDS = min(WAITING, 10_000)
# Ten types wait for each person, which spares making a million people.
_TYPES = 10

# The rows that events would have written, due over the next thirty days.
_WAIT = """
SET session_replication_role = replica;
WITH made AS (
    INSERT INTO notifier_notification (
        kind, idempotency_key, recipient_id, type_id, template_version_id, channels, data, origin,
        day, send_at, expires_at
    )
    SELECT 7, 'waiting', person, t.id, t.template_version_id, ARRAY[1], jsonb_build_object(),
        jsonb_build_object('event', 'EVENT'), due_at::date, due_at, due_at + interval '3 days'
    FROM generate_series({0}, {1}) person, notifier_notificationtype t,
        LATERAL (SELECT now() + (1 + person % 720) * interval '1 hour' AS due_at) AS due
    WHERE t.trigger ->> 'event' = 'EVENT'
    RETURNING id, recipient_id, type_id, send_at
), linked AS (
    INSERT INTO notifier_triggeredmessage (
        notification_id, recipient_id, type_id, revision, event_at, due_at
    )
    SELECT id, recipient_id, type_id, 0, now(), send_at FROM made
)
INSERT INTO notifier_pending (kind, notification_id, recipient_id, stream, channel, queue, due_at)
SELECT 1, id, recipient_id, type_id, 1, 'bulk.push', send_at FROM made
"""
_STATES = """
SELECT count(*) FILTER (WHERE state = 1), count(*) FILTER (WHERE state = 3)
FROM notifier_triggeredmessage m JOIN notifier_notificationtype t ON t.id = m.type_id WHERE key = %s
"""


def event_batches(world):
    """Each person's events schedule a message, restart its clock, and cancel it, in turn."""
    world.populate(_PEOPLE)
    start, stop = uuid4().hex, uuid4().hex
    key = _triggered(world, start, afterSeconds=3600, unless=[stop])
    traffic(world, 1, codes=20)

    def call(caller, until):
        firsts = range(1 + caller * _BATCH, _PEOPLE, _CALLERS * _BATCH)
        rounds = [(name, first) for name in (start, start, stop) for first in firsts]
        names = []
        for name, first in cycle(rounds):
            _report(world, name, first)
            names.append(name)
            if time.time() > until:
                break
        return names

    began = time.time()
    with ThreadPoolExecutor(_CALLERS) as threads:
        callers = [threads.submit(call, caller, began + SECONDS) for caller in range(_CALLERS)]
        codes = traffic(world, SECONDS, codes=20)
    names = [name for caller in callers for name in caller.result()]
    rate = len(names) * _BATCH / (time.time() - began)
    [(_, stopped)] = world.sql(_STATES, [key])
    assert stopped == names.count(stop) * _BATCH
    _forget_waiting(world)
    yield Figure("Events in batches, each starting or stopping a message", rate, "/s", 2000)
    yield Figure("Login code p99 at 20/s meanwhile", percentile(codes, 99), "s", under=1)


def waiting_triggers(world):
    """The ticks, and the queue that the waiting share, without them and then with them."""
    people = WAITING // _TYPES
    world.populate(max(people, _SENDS))
    later, now = uuid4().hex, uuid4().hex
    for _ in range(_TYPES):
        _triggered(world, later, afterSeconds=30 * 86_400)
    _triggered(world, now)
    _sending_rate(world, now, _BATCH)
    idle_before, rate_before = _idle_cost(world), _sending_rate(world, now, _SENDS)

    world.in_halves(_WAIT.replace("EVENT", later), 1, people)
    # Or autovacuum would do it during the measurement.
    world.sql("VACUUM ANALYZE notifier_notification, notifier_pending, notifier_triggeredmessage")
    world.sql("CHECKPOINT")
    idle, rate = _idle_cost(world), _sending_rate(world, now, _SENDS)
    _forget_waiting(world)

    yield Figure("Processor time of the ticks each second, with none waiting", idle_before, "ms")
    yield Figure(f"The same with {WAITING:,} waiting", idle, "ms", under=round(1.25 * idle_before))
    yield Figure("Triggered messages reported and sent, with none waiting", rate_before, "/s")
    yield Figure("The same on the queue of those who wait", rate, "/s", round(0.8 * rate_before))


def _triggered(world, event, **trigger):
    rule = {"event": event} | trigger
    return world.api.define(priority="bulk", body="Add {{ amount }}", trigger=rule)


def _report(world, name, first):
    people = range(first, first + _BATCH)
    events = [{"userId": f"u{n}", "name": name, "data": {"amount": n}} for n in people]
    assert not any(world.api.call("POST", "/events/batch", {"events": events})["results"])


def _sending_rate(world, event, count):
    log, began = world.receiver.pushes(), time.time()
    for first in range(1, count, _BATCH):
        _report(world, event, first)
    wait_until(lambda: len(log) >= count, timeout=300)
    rate = count / (time.time() - began)
    wait_until(lambda: not world.sql("SELECT FROM notifier_lease"))
    assert len(log) == count
    return rate


def _idle_cost(world):
    """Nothing but the ticks and the pollers runs, so the stack's whole time is theirs."""
    seconds, before = min(SECONDS, 10), processor.seconds_used(world)
    time.sleep(seconds)
    used = processor.seconds_used(world) - before
    return 1000 * (used["PostgreSQL"] + used["the workers"]) / seconds


def _forget_waiting(world):
    world.sql("DELETE FROM notifier_pending WHERE lease_id IS NULL AND due_at > now()")
    world.wait_idle()
