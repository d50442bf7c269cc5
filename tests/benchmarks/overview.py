"""The overview with a year of figures, and what its counting costs the sending path."""

import os
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from statistics import median

from tests.benchmarks import admin_pages, beside_release, processor, throughput
from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.harness import stats

# A smaller number shortens these benchmarks, to check that they run.
SCALE = float(os.environ.get("OVERVIEW_SCALE", "1"))
TYPES = 30


def overview_page(world):
    for _ in range(TYPES - len(world.api.get("/types"))):
        world.api.define(["push", "email"])
    kinds = {"push": "fcm", "email": "mail", "sms": "sms"}
    accounts = {channel: [f"{kind}-quick"] for channel, kind in kinds.items()}
    world.sql(*stats.generated(int(365 * SCALE), **accounts))
    world.sql("VACUUM ANALYZE notifier_dailycount")
    session = admin_pages.log_in(world.stack.status)
    year = f"from={datetime.now(UTC).date() - timedelta(364)}&by=type,channel,account"

    def seconds(path):
        started = time.monotonic()
        headers = {"Authorization": f"Bearer {world.api.key}"}
        answer = session.get(world.api.url + path, headers=headers, allow_redirects=False)
        assert answer.status_code == 200, answer.text
        return time.monotonic() - started

    [(counters,)] = world.sql("SELECT count(*) FROM notifier_dailycount")
    yield Figure(f"Overview: counters, for a year of {TYPES} types", counters)
    page = median(seconds(f"/admin/notifier/dailycount/?{year}") for _ in range(7))
    yield Figure("Overview: the page, for that year", page, "s", under=0.5)
    yield Figure("Overview: GET /stats, by all three", seconds(f"/stats?{year}"), "s")


def counting_reminders(world):
    people = int(50_000 * SCALE)
    world.populate(people)
    yield from _cost(
        world, "reminders", lambda used: throughput.reminder_rate(world, people, used=used)
    )


def counting_orders(world):
    world.populate(int(20_000 * SCALE) + 2000)

    def send(used):
        before = processor.seconds_used(world)
        rate = beside_release.order_rate(world, seconds=max(1, int(8 * SCALE)))
        used += processor.seconds_used(world) - before
        return rate

    yield from _cost(world, "single orders", send)


def _cost(world, name, send):
    """Sends with the triggers on and off in turn.

    Rates move by more than 3% between runs. PostgreSQL's share of the processor is steadier.
    """

    def measure(switch):
        used = Counter()
        world.sql(f"ALTER TABLE notifier_delivery {switch} TRIGGER USER")
        rate = send(used)
        return rate, used.total() / (used.total() - used["PostgreSQL"])

    # A worker's first send pays for its connections and imports.
    send(Counter())
    runs = interleaved(off=lambda: measure("DISABLE"), on=lambda: measure("ENABLE"))
    (rates_off, time_off), (rates_on, time_on) = (zip(*each, strict=True) for each in runs.values())
    yield Figure(f"Counting {name}: rate, against not counting", ratio(rates_on, rates_off))
    added = 100 * (ratio(time_on, time_off) - 1)
    yield Figure(f"Counting {name}: processor time added", added, "%", under=3)
