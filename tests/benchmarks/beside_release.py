"""Today's code beside the released one. Both stacks stay up, and take turns."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from uuid import uuid4

from tests.benchmarks import loading, matchday, throughput
from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.benchmarks.receiver import TOKEN_TAIL
from tests.benchmarks.world import running_world
from tests.harness import release
from tests.harness.waiting import wait_until

_SPARSE_ENTRANTS = range(20, 1_000_001, 20)
# Of every type, since whoever turns off only the reminder gets the lineup's alert instead.
_OPTED_OUT = _SPARSE_ENTRANTS[::10]
# Added to a person's number, it gives that of their other token.
_SECOND_DEVICE = 500_000_000
_SECOND_DEVICES_AND_OPT_OUTS = f"""
INSERT INTO notifier_address (recipient_id, kind, value, platform)
SELECT n, 1, {_SECOND_DEVICE} + n || '{TOKEN_TAIL}', 'fcm'
FROM generate_series({_SPARSE_ENTRANTS[0]}, {_SPARSE_ENTRANTS[-1]}, {_SPARSE_ENTRANTS.step}) n;
INSERT INTO notifier_preference (recipient_id, channel, type_key, enabled)
SELECT n, 1, '*', false
FROM generate_series({_OPTED_OUT[0]}, {_OPTED_OUT[-1]}, {_OPTED_OUT.step}) n;
"""
_ORDERS = """
local n = 0
request = function()
  n = n + 1
  local body = '{"userId": "u' .. n .. '", "type": "order_shipped", "channels": ["push"],'
    .. ' "data": {"orderId": "A1"}, "idempotencyKey": "KEY"}'
  return wrk.format("POST", nil, nil, body)
end
"""


@contextmanager
def _both_stacks(world):
    """New ones, so that neither has more history than the other."""
    ours, old = (Path(mkdtemp(dir=world.folder)) for _ in range(2))
    assert release.unpack([*release.RELEASES.values()][-1], old / "code"), "Fetch the history"
    program = [sys.executable, old / "code" / "manage.py"]
    with running_world(ours) as today, running_world(old, program=program) as released:
        yield today, released


def _compared(stacks, name, rate, at_least):
    today, released = stacks
    rates = interleaved(ours=lambda: rate(today), released=lambda: rate(released))
    yield Figure(name, median(rates["ours"]), "/s")
    yield Figure(f"{name}, on the release", median(rates["released"]), "/s")
    yield Figure(f"{name}: ratio to the release", ratio(*rates.values()), at_least=at_least)


def _warm_up(stacks, people):
    for stack in stacks:
        stack.populate(people)
        # A worker's first send pays for its connections and imports.
        throughput.reminder_rate(stack, 10_000)


def against_release(world):
    reminder_rate = partial(throughput.reminder_rate, people=throughput.PEOPLE)
    with _both_stacks(world) as stacks:
        _warm_up(stacks, throughput.PEOPLE)
        yield from _compared(stacks, "Personal reminders", reminder_rate, 1)
        yield from _compared(stacks, "Single orders", order_rate, 2)


def imports_against_release(world):
    with _both_stacks(world) as stacks:
        yield from _compared(stacks, "Imported users", loading.user_rate, 0.8)
        yield from _compared(stacks, "Imported entries", loading.entry_rate, 0.8)


def sparse_against_release(world):
    with _both_stacks(world) as stacks:
        _warm_up(stacks, _SPARSE_ENTRANTS[-1])
        for stack in stacks:
            stack.sql(_SECOND_DEVICES_AND_OPT_OUTS.replace("kind", stack.kind_column))
        yield from _compared(stacks, "Pushes to one user in twenty", _sparse_rate, 1.2)


def _sparse_rate(world):
    entrants, log = _SPARSE_ENTRANTS, world.receiver.pushes()
    match_id = matchday.enter(world, entrants[-1], entrants[0], step=entrants.step)
    willing = [number for number in entrants if number not in _OPTED_OUT]
    devices = willing + [_SECOND_DEVICE + number for number in willing]
    world.api.schedule(match_id, 1800)
    wait_until(lambda: len(log) >= len(devices), timeout=300, interval=0.05)
    recorded = world.wait_idle()
    moments, reached = zip(*log, strict=True)
    assert sorted(reached) == devices
    return len(devices) / (recorded - moments[0])


def order_rate(world, seconds=10):
    """Posts from 24 connections. Timed until the last push."""
    script, log = world.folder / "orders.lua", world.receiver.pushes()
    script.write_text(_ORDERS.replace("KEY", uuid4().hex))
    headers = [f"-HAuthorization: Bearer {world.api.key}", "-HContent-Type: application/json"]
    started = time.time()
    command = ["wrk", "-t1", "-c24", f"-d{seconds}s", "-s", script, *headers]
    report = subprocess.check_output([*command, f"{world.api.url}/notifications"], text=True)
    assert "Non-2xx" not in report, report
    answered = int(re.search(r"(\d+) requests in", report)[1])
    world.wait_idle()
    wait_until(lambda: len(log) >= answered)
    moments, people = zip(*log, strict=True)
    assert len(set(people)) == len(people)
    return len(people) / (max(moments) - started)
