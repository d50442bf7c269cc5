"""An inbox campaign beside a push campaign, and reading from a full inbox table."""

import random
import time
from statistics import median

import requests

from tests.benchmarks.figures import Figure, interleaved, percentile, ratio
from tests.benchmarks.throughput import PEOPLE, push_rate
from tests.harness.inbox import inbox_campaign
from tests.harness.waiting import wait_until

ITEMS = 10_000_000
DAYS = 90
READS = 2000

_SHARED = {"title": "New contests", "body": "This week's contests are open."}
# The push campaign's wording.
_PERSONAL = _SHARED | {"body": "{{ user.name }}, this week's contests are open."}

_SIZE = """
SELECT sum(pg_total_relation_size(relid)) + pg_total_relation_size('notifier_inboxtext')
FROM pg_partition_tree('notifier_inboxitem')
"""
_ITEMS_OF_NEWEST = """
SELECT count(*), count(DISTINCT recipient), extract(epoch FROM min(created_at))::float
FROM notifier_inboxitem WHERE notification = (SELECT max(id) FROM notifier_notification)
"""
# Everyone gets something every day, so a person's items lie in every partition, on as many pages.
_PAST_DAYS = """
DO $$ DECLARE day date; name text; BEGIN FOR ago IN {{0}}..{{1}} LOOP
    day := current_date - ago;
    name := 'notifier_inboxitem_' || to_char(day, 'YYYYMMDD');
    EXECUTE format('CREATE TABLE %I (LIKE notifier_inboxitem INCLUDING ALL)', name);
    EXECUTE format($fill$
        INSERT INTO %I (recipient, id, notification, type, day, read_at, own_parts)
        SELECT 1 + n %% {people}, -n - {each} * $1, 1, 1, $2, CASE WHEN random() < 0.5 THEN now() END,
            json_build_object('title', 'New contests', 'body', 'The contests are open.')
        FROM generate_series(1, {each}) n
    $fill$, name) USING ago, day;
    EXECUTE format(
        'ALTER TABLE notifier_inboxitem ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
        name, day, day + 1
    );
    COMMIT;
END LOOP; END $$
"""  # noqa: E501


def inbox(world):
    world.populate(PEOPLE)
    yield from _campaigns(world, world.audience(range(1, PEOPLE + 1)))
    yield from _reads(world)


def _campaigns(world, audience):
    sizes = {}

    def item_rate(name, parts):
        """From the first item written until the last is counted."""
        counted = "SELECT coalesce(sum(sent), 0) FROM notifier_chunk"
        [(sent,)], [(size,)] = world.sql(counted), world.sql(_SIZE)
        inbox_campaign(world.api, audience, parts).start()
        wait_until(lambda: world.sql(counted)[0][0] >= sent + PEOPLE, timeout=300, interval=0.05)
        recorded = time.time()
        world.wait_idle()
        [(written, people, first)] = world.sql(_ITEMS_OF_NEWEST)
        assert written == people == PEOPLE
        sizes.setdefault(name, float(world.sql(_SIZE)[0][0] - size) / PEOPLE)
        return PEOPLE / (recorded - first)

    rates = interleaved(
        shared=lambda: item_rate("shared", _SHARED),
        push=lambda: push_rate(world, PEOPLE, lambda: world.start_campaign("push", audience)),
        personal=lambda: item_rate("personal", _PERSONAL),
    )
    yield Figure("Push campaign, with each person's name", median(rates["push"]), "/s")
    yield Figure("Inbox campaign, with each person's name", median(rates["personal"]), "/s")
    yield Figure("Inbox campaign, the same text for all", median(rates["shared"]), "/s")
    yield Figure("Ratio of inbox to push", ratio(rates["personal"], rates["push"]), at_least=1)
    yield Figure("Storage for each item, with index: the same text", sizes["shared"], "B")
    yield Figure("Storage for each item, with index: a body of its own", sizes["personal"], "B")


def _reads(world):
    world.in_halves(_PAST_DAYS.format(people=PEOPLE, each=ITEMS // DAYS + 1), 1, DAYS)
    world.sql("VACUUM ANALYZE notifier_inboxitem")
    world.sql("CHECKPOINT")
    [(items,)] = world.sql("SELECT count(*) FROM notifier_inboxitem")
    session = requests.Session()
    session.trust_env = False
    session.headers["Authorization"] = f"Bearer {world.api.key}"

    def milliseconds(route):
        url, began = f"{world.api.url}/users/u{random.randint(1, PEOPLE)}/{route}", time.monotonic()
        session.get(url, timeout=30).raise_for_status()
        return 1000 * (time.monotonic() - began)

    counts = [milliseconds("inbox/unread") for _ in range(READS)]
    pages = [milliseconds("inbox?limit=20") for _ in range(READS)]
    yield Figure(f"Unread count p50, {items:,} items over {DAYS} days", median(counts), "ms")
    yield Figure("Unread count p99", percentile(counts, 99), "ms", under=20)
    yield Figure("A page of 20 items p99", percentile(pages, 99), "ms")
