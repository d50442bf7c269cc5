"""Today's code beside the released one. Both stacks stay up, and take turns."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median
from uuid import uuid4

from tests.benchmarks import throughput
from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.benchmarks.world import running_world
from tests.harness import release
from tests.harness.waiting import wait_until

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
def _released(world):
    folder = world.folder / uuid4().hex
    assert release.unpack([*release.RELEASES.values()][-1], folder / "code"), "Fetch the history"
    with running_world(folder, program=[sys.executable, folder / "code" / "manage.py"]) as old:
        yield old


def against_release(world):
    def reminders(stack):
        return throughput.reminder_rate(stack, throughput.PEOPLE)

    with _released(world) as old:
        for stack in (world, old):
            stack.populate(throughput.PEOPLE)
            # A worker's first send pays for its connections and imports.
            throughput.reminder_rate(stack, 10_000)
        for name, rate in (("Personal reminders", reminders), ("Single orders", _order_rate)):
            rates = interleaved(ours=lambda r=rate: r(world), released=lambda r=rate: r(old))
            yield Figure(name, median(rates["ours"]), "/s")
            yield Figure(f"{name}, on the release", median(rates["released"]), "/s")
            yield Figure(f"{name}: ratio to the release", ratio(*rates.values()), at_least=1.5)


def _order_rate(world):
    """Posts from 24 connections for ten seconds. Timed until the last push."""
    script, log = world.folder / "orders.lua", world.receiver.pushes()
    script.write_text(_ORDERS.replace("KEY", uuid4().hex))
    headers = [f"-HAuthorization: Bearer {world.api.key}", "-HContent-Type: application/json"]
    started = time.time()
    command = ["wrk", "-t1", "-c24", "-d10s", "-s", script, *headers]
    report = subprocess.check_output([*command, f"{world.api.url}/notifications"], text=True)
    assert "Non-2xx" not in report, report
    answered = int(re.search(r"(\d+) requests in", report)[1])
    world.wait_idle()
    wait_until(lambda: len(log) >= answered)
    moments, people = zip(*log, strict=True)
    assert len(set(people)) == len(people)
    return len(people) / (max(moments) - started)
