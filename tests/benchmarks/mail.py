"""A tracked newsletter with derived text, beside a bare SMTP loop."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from tests.benchmarks import templates
from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.benchmarks.memory import MemoryWatch
from tests.harness import newsletter, release
from tests.harness.waiting import wait_until

PEOPLE = 10_000
# A loop that makes the template take some milliseconds.
_SLOW_BLOCK = "{% block content %}{% for i in range(2000) %}{{ '' if i * i % 7 }}{% endfor %}"
_SLOW = newsletter.PARTS | {
    "html": newsletter.PARTS["html"].replace("{% block content %}", _SLOW_BLOCK)
}


def _rate(world, people, parts, watch):
    world.sink.forget()
    audience = world.audience(range(1, people + 1))
    world.start_campaign("email", audience, templates={"en": {"email": parts}}, track=True)
    wait_until(lambda: world.sink.log.stat().st_size, interval=0.005)
    started = time.time()
    wait_until(lambda: watch() or world.sink.count() >= people, timeout=300, interval=0.1)
    seconds = world.wait_idle() - started
    assert len(set(received := world.sink.recipients())) == len(received) == people
    return people / seconds


def _bare_rate(world):
    peer = [sys.executable, "-m", "tests.benchmarks.peers.bare_smtp"]
    return float(
        subprocess.check_output(
            [*peer, *map(str, [world.sink.port, PEOPLE // 2, world.sink.last_size()])]
        )
    )


def _renders_a_second(case, processes):
    with ThreadPoolExecutor() as threads:
        timing = partial(templates.microseconds, case, release.ROOT, "templating")
        return sum(
            1e6 / each.result() for each in [threads.submit(timing) for _ in range(processes)]
        )


def newsletters(world):
    world.populate(PEOPLE)
    watch = MemoryWatch(world.stack.status["processes"]["bulk.email"])
    slow_case = ["email", _SLOW, {"unsubscribe_url": "https://a.example/"}, newsletter.LAYOUTS]
    rates = interleaved(
        ours=lambda: _rate(world, PEOPLE, newsletter.PARTS, watch),
        bare=lambda: _bare_rate(world),
        slow=lambda: _rate(world, 2000, _SLOW, watch),
        # Two of the pool's three processes send a campaign.
        allowed=lambda: _renders_a_second(slow_case, processes=2),
    )
    yield Figure("A tracked newsletter", median(rates["ours"]), "/s")
    yield Figure("A bare aiosmtplib loop with as many bytes", median(rates["bare"]), "/s")
    yield Figure("Ratio to the bare loop", ratio(rates["ours"], rates["bare"]), at_least=0.6)
    yield Figure("A slow template: its rendering", 2e3 / median(rates["allowed"]), "ms")
    yield Figure("A newsletter with that template", median(rates["slow"]), "/s")
    yield Figure(
        "Ratio to what its rendering allows", ratio(rates["slow"], rates["allowed"]), at_least=0.8
    )
    yield Figure("Largest worker", watch.peak, "MB", under=300)
