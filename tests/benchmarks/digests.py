"""What a million digests that fall due at one moment do to everyone else."""

import os
import time
from uuid import uuid4

from tests.benchmarks.figures import Figure, percentile
from tests.benchmarks.latency import traffic
from tests.benchmarks.world import WITH_NUMBERS
from tests.harness.waiting import wait_until

DIGESTS = int(os.environ.get("BENCH_DIGESTS", 1_000_000))
EVENTS_EACH = 2
# The orders go to these people, so that their pushes can be told from the digests'.
_ORDERS = 40
_BODY = "{{ items[0].name }} and {{ count - 1 }} more joined."

# The rows that intake would have written. Digest n is for person n, and its events follow them all.
_WAITING = """
SET session_replication_role = replica;
CREATE TEMPORARY VIEW made AS
SELECT n AS person, place, {base} + n AS digest, {base} + place * {span} + n AS id
FROM generate_series({{0}}, {{1}}) n, generate_series(0, {events}) place;
INSERT INTO notifier_notification (
    id, idempotency_key, recipient_id, type_id, template_version_id, channels, data, kind, day,
    send_at, expires_at
)
SELECT made.id, made.id, person, t.id, t.template_version_id, ARRAY[1],
    jsonb_build_object('name', 'Fan ' || made.id), CASE place WHEN 0 THEN 2 ELSE 1 END,
    current_date, now(), now() + interval '1 day'
FROM made, notifier_notificationtype t WHERE t.id = {type};
INSERT INTO notifier_digest (notification_id, "group", closes_at, max_items)
SELECT id, gen_random_uuid(), now(), 100 FROM made WHERE place = 0;
INSERT INTO notifier_digestitem (notification_id, digest_id)
SELECT id, digest FROM made WHERE place > 0;
"""
_FALL_DUE = """
INSERT INTO notifier_pending (kind, notification_id, recipient_id, stream, channel, queue, due_at)
SELECT 1, %(base)s + n, n, %(type)s, 1, 'transactional.push', now()
FROM generate_series(%(first)s::int, %(last)s::int) n
"""


def digests(world):
    """The digests share the orders' queue, which is the worst place for them."""
    first, last = _ORDERS + 1, _ORDERS + DIGESTS
    world.populate(max(WITH_NUMBERS, last))
    key = world.api.define(body=_BODY, digest={"at": "09:00"})
    [(type,)] = world.sql("SELECT id FROM notifier_notificationtype WHERE key = %s", [key])
    [(base,)] = world.sql("SELECT nextval('notifier_notification_id_seq')")
    world.sql(f"SELECT setval('notifier_notification_id_seq', {base + (EVENTS_EACH + 1) * last})")
    rows = _WAITING.format(base=base, span=last, events=EVENTS_EACH, type=type)
    world.in_halves(rows, first, last)

    log = world.receiver.pushes()
    world.sql(_FALL_DUE, {"base": base, "type": type, "first": first, "last": last})
    began = time.time()
    wait_until(lambda: len(log) >= min(DIGESTS, 30_000), timeout=300, interval=0.1)
    rate = len(log) / (time.time() - began)
    orders = _orders(world, log)
    codes = traffic(world, 20, codes=20)
    [(left,)] = world.sql(
        "WITH gone AS (DELETE FROM notifier_pending WHERE lease_id IS NULL AND stream = %s"
        " RETURNING id) SELECT count(*) FROM gone",
        [type],
    )
    world.wait_idle()
    reached = [person for _, person in log if person >= first]
    assert len(reached) == len(set(reached)) == DIGESTS - left

    yield Figure(f"Digests of {EVENTS_EACH} events, with {DIGESTS:,} due at once", rate, "/s")
    yield Figure(f"Slowest of {_ORDERS} orders on their queue meanwhile", max(orders), "s", under=2)
    yield Figure("Login code p99 at 20/s meanwhile", percentile(codes, 99), "s", under=1)
    yield Figure("Digests still waiting after both", left, at_least=1)
    yield Figure("Events accepted, in batches, by one caller", _intake_rate(world, key), "/s")
    world.sql("DELETE FROM notifier_pending WHERE stream = %s", [type])


def _orders(world, log):
    asked_at = {}
    for person in range(1, _ORDERS + 1):
        asked_at[person] = time.time()
        user = {"userId": f"u{person}"}
        world.api.notify(user, "order_shipped", {"orderId": "1"}, channels=["push"])
        time.sleep(0.5)
    wait_until(lambda: asked_at.keys() <= {person for _, person in log}, interval=0.5)
    return [moment - asked_at[person] for moment, person in log if person in asked_at]


def _intake_rate(world, type, events=10_000):
    """Half of them open a digest, and half join one."""
    began, shared = time.time(), {"type": type, "data": {"name": "Fan"}}
    for start in range(0, events, 1000):
        people = (1 + number % (events // 2) for number in range(start, start + 1000))
        batch = [shared | {"userId": f"u{n}", "idempotencyKey": uuid4().hex} for n in people]
        answer = world.api.call("POST", "/notifications/batch", {"notifications": batch})
        assert all("notificationId" in result for result in answer["results"])
    return events / (time.time() - began)
