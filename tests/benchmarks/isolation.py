"""What a flood, a lost Redis and a long backup do to everyone else."""

import signal
import time
from uuid import uuid4

import psycopg

from tests.benchmarks.figures import Figure, percentile
from tests.benchmarks.latency import traffic
from tests.benchmarks.world import WITH_NUMBERS
from tests.harness.waiting import wait_until

BACKLOG = 500_000
SNAPSHOT_MINUTES = 15

# As if another caller had asked for them all to go at the same moment.
_FLOOD = """
WITH caller AS (
    INSERT INTO notifier_caller (name, callback_secret, created_at) VALUES (%(name)s, '', now())
    RETURNING id
), made AS (
    INSERT INTO notifier_notification (
        kind, caller_id, recipient_id, type_id, template_version_id, channels, data, day, send_at,
        expires_at
    )
    SELECT 0, caller.id, 1000 + n %% 50000, t.id, t.template_version_id, '{1}', '{"orderId": "1"}',
        current_date, now(), now() + interval '1 day'
    FROM caller, notifier_notificationtype t, generate_series(1, %(count)s) n
    WHERE t.key = 'order_shipped'
    RETURNING id, recipient_id, caller_id::bigint << 16 | type_id AS stream
)
INSERT INTO notifier_pending (kind, notification_id, recipient_id, stream, channel, queue, due_at)
SELECT 1, id, recipient_id, stream, 1, 'transactional.push', now() FROM made
"""


def flood(world):
    world.populate(WITH_NUMBERS)
    log = world.receiver.pushes()
    world.sql(_FLOOD, {"name": uuid4().hex, "count": BACKLOG})
    wait_until(lambda: len(log) > 2000)
    began, sent_before, asked_at = time.time(), len(log), {}
    for person in range(1, 41):
        asked_at[person] = time.time()
        world.api.notify(
            {"userId": f"u{person}"}, "order_shipped", {"orderId": "1"}, channels=["push"]
        )
        time.sleep(0.5)
    rate = (len(log) - sent_before) / (time.time() - began)
    wait_until(lambda: asked_at.keys() <= {person for _, person in log}, interval=0.5)
    waits = [moment - asked_at[person] for moment, person in log if person in asked_at]
    world.sql("DELETE FROM notifier_pending WHERE lease_id IS NULL")
    world.wait_idle()
    yield Figure(
        f"Slowest of 40 orders behind another caller's {BACKLOG:,}", max(waits), "s", under=2
    )
    yield Figure("That backlog meanwhile", rate, "/s")


def without_redis(world):
    world.populate(WITH_NUMBERS)
    with world.stack.without_restarts():
        for name in ("redis", "beat", "control"):
            for process in world.stack.family(name):
                process.send_signal(signal.SIGKILL)
        waits = traffic(world, 120, codes=20)
    world.stack.wait_ready()
    world.wait_idle()
    yield Figure(
        "Slowest code in two minutes without Redis, beat and control", max(waits), "s", under=3
    )


def minute_p99(world):
    return percentile(traffic(world, 60, codes=115, orders=25), 99)


def snapshot(world):
    """Codes at their peak rate, while a backup keeps PostgreSQL from removing rows.

    Orders are few, so that a slow hour of the machine is not taken for the snapshot's doing.
    """
    world.populate(WITH_NUMBERS)
    world.sql("UPDATE notifier_account SET rate = 1000 WHERE name LIKE 'sms-%'")
    traffic(world, 3, codes=20, orders=20)
    yield Figure("Login code p99 in the minute before", minute_p99(world), "s")
    minutes = []
    with psycopg.connect(world.stack.status["databaseUrl"]) as backup:
        backup.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        backup.execute("SELECT FROM notifier_account")
        for minute in range(1, SNAPSHOT_MINUTES + 1):
            minutes.append(minute_p99(world))
            yield Figure(f"Login code p99 in minute {minute} of a held snapshot", minutes[-1], "s")
    world.sql("UPDATE notifier_account SET rate = NULL")
    world.wait_idle()
    yield Figure("Login code p99 in the worst of those minutes", max(minutes), "s", under=1)
