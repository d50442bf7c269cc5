"""Broadcasts: many to a few followers, and one to a million."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import processor, throughput
from tests.benchmarks.figures import Figure, interleaved, percentile, ratio
from tests.benchmarks.memory import MemoryWatch
from tests.harness.broadcasts import request_for
from tests.harness.waiting import wait_until

MILLION = 1_000_000
_FOLLOWERS = 5
_PER_SECOND = 50
_SECONDS = 20

# Everyone follows two of the three.
_OVERLAPPING = """
SET session_replication_role = replica;
INSERT INTO campaigns_follower (topic, recipient_id)
SELECT 'large-' || topic, n FROM generate_series({0}, {1}) n, generate_series(0, 2) topic
WHERE mod(n, 3) <> topic
"""


def _goal(world):
    type = world.api.define(body="{{ scorer }} scores!")
    return lambda topics: world.api.call(
        "POST", "/broadcasts", request_for(type, topics=topics, data={"scorer": "Ann"})
    )


def _waits(world, send, topics, per_second):
    """Broadcasts to each topic at this rate, whatever the answers take.

    Returns the time from when each was due until its last push.
    """
    log, started = world.receiver.pushes(), time.time()
    due_at = {topic: started + place / per_second for place, topic in enumerate(topics)}
    with ThreadPoolExecutor(50) as pool:
        posts = []
        for topic, due in due_at.items():
            time.sleep(max(0, due - time.time()))
            posts.append(pool.submit(send, [topic]))
        for post in posts:
            post.result()
    expected = Counter(person for people in topics.values() for person in people)
    wait_until(lambda: len(log) >= expected.total(), timeout=120, interval=0.2)
    world.wait_idle()
    assert Counter(person for _, person in log) == expected, "Someone was missed or doubled"
    pushed_at = {person: moment for moment, person in log}
    return [max(map(pushed_at.get, people)) - due_at[topic] for topic, people in topics.items()]


def small_broadcasts(world):
    world.populate(200_000)
    # Each topic's followers lie far apart among all the users.
    stride = world.people // _FOLLOWERS
    topics = {
        f"small-{first}": range(first, _FOLLOWERS * stride + 1, stride)
        for first in range(1, _PER_SECOND * _SECONDS + 1)
    }
    for topic, people in topics.items():
        world.api.call("POST", f"/topics/{topic}/followers", {"add": [f"u{n}" for n in people]})
    send, few = _goal(world), dict(list(topics.items())[:20])
    _waits(world, send, few, 20)

    name = f"A broadcast to {_FOLLOWERS}"
    idle = _waits(world, send, few, 4)
    yield Figure(f"{name}, idle: until its last push, at worst", max(idle), "s", under=1)
    before = processor.seconds_used(world)
    busy = _waits(world, send, topics, _PER_SECOND)
    yield from processor.cost_of_each(name, processor.seconds_used(world) - before, len(topics))
    yield Figure(f"{name}, {_PER_SECOND} a second: the median", median(busy), "s")
    yield Figure(f"{name}, {_PER_SECOND} a second: p99", percentile(busy, 99), "s", under=1)


def million_followers(world):
    world.populate(MILLION)
    world.in_halves(_OVERLAPPING, 1, MILLION)
    send, waits, watches = _goal(world), [], []

    def broadcast_rate():
        watches.append(MemoryWatch(world.stack.status["processes"]["transactional.push"]))
        log, started = world.receiver.pushes(), time.time()
        topics = [f"large-{number}" for number in range(3)]
        rate = throughput.push_rate(world, MILLION, lambda: send(topics), watches[-1])
        waits.append(next(iter(log))[0] - started)
        return rate

    rates = interleaved(
        broadcast=broadcast_rate, reminders=lambda: throughput.reminder_rate(world, MILLION)
    )
    name, growth = "1M followers of three topics", max(each.late_growth for each in watches)
    yield Figure(name, median(rates["broadcast"]), "/s")
    yield Figure(f"{name}: ratio to reminders", ratio(*rates.values()), at_least=0.9)
    yield Figure(f"{name}: until the first push, at worst", max(waits), "s", under=2)
    yield Figure(f"{name}: largest worker", max(each.peak for each in watches), "MB", under=200)
    yield Figure(f"{name}: its growth in the second half", growth, "MB", under=10)
