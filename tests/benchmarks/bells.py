"""Many open streams on one site process: their memory, their delay, and codes beside them."""

import asyncio
import json
import resource
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Thread
from types import SimpleNamespace

import psutil
import requests
import uvloop

from config.stack.ports import free_port
from tests.benchmarks import latency
from tests.benchmarks.figures import Figure, percentile
from tests.harness.api import Api
from tests.harness.inbox import inbox_campaign, inbox_type
from tests.harness.waiting import wait_until

STREAMS = 10_000
PEOPLE = 100_000
SINGLES = 500

_WRITTEN = """
SELECT recipient, extract(epoch FROM created_at)::float FROM notifier_inboxitem
WHERE notification > %s AND recipient = ANY(%s)
"""


class Bells:
    """Keeps streams open in a thread, and notes when each first gave each count."""

    def __init__(self, port):
        self.port, self.rang = port, defaultdict(dict)
        self._loop = uvloop.new_event_loop()
        self._opening = asyncio.Semaphore(50)
        Thread(target=self._loop.run_forever, daemon=True).start()

    def open(self, tokens):
        self._watches = [
            asyncio.run_coroutine_threadsafe(self._watch(*each), self._loop)
            for each in tokens.items()
        ]
        self.wait_for(tokens, 1)

    def close(self):
        for watch in self._watches:
            watch.cancel()

    def wait_for(self, people, rings):
        wait_until(lambda: all(len(self.rang[n]) >= rings for n in people), interval=0.5)

    async def _watch(self, person, token):
        async with self._opening:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            head = f"GET /me/stream HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}"
            writer.write(f"{head}\r\n\r\n".encode())
            assert b" 200 " in await reader.readline()
        try:
            while line := await reader.readline():
                # An event may repeat the last count.
                if line.startswith(b"data:"):
                    self.rang[person].setdefault(json.loads(line[5:])["count"], time.time())
        finally:
            writer.close()


@contextmanager
def _one_site_process(world):
    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/readyz", timeout=60).ok

    url = f"http://127.0.0.1:{(port := free_port())}"
    with world.stack.also_running("web", "--port", port, "--processes", 1) as site:
        wait_until(answers)
        yield Api(world.api.key, url), port, psutil.Process(site.pid)


def _tokens(world, people):
    """Signed as the site signs them, which saves as many requests."""
    script = (
        "import json; from notifier.api import user_tokens as t; from notifier.models import *\n"
        "key = ApiKey.objects.first()\n"
        f"print(json.dumps([t.issue(Recipient(pk=n), key, 3600).sign() for n in {people}]))"
    )
    printed = world.stack.command("shell", "--no-imports", "--command", script).stdout
    return dict(zip(people, json.loads(printed), strict=True))


def bells(world):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    world.populate(PEOPLE)
    people = range(1, PEOPLE + 1, PEOPLE // STREAMS)
    tokens, type = _tokens(world, people), inbox_type(world.api)
    audience = world.audience(range(1, PEOPLE + 1))
    with _one_site_process(world) as (api, port, site), ThreadPoolExecutor() as threads:

        def send_codes():
            through_this_site = SimpleNamespace(api=api, carrier=world.carrier)
            return threads.submit(latency.traffic, through_this_site, seconds=20, codes=10)

        def megabytes():
            return sum(each.memory_info().rss for each in [site, *site.children()]) / 1e6

        def newest():
            return world.sql("SELECT coalesce(max(id), 0) FROM notifier_notification")[0][0]

        def delays(since, among):
            return [
                max(bells.rang[n].values()) - at
                for n, at in world.sql(_WRITTEN, [since, list(among)])
            ]

        api.get("/users/u1/inbox/unread")
        before, bells, began = megabytes(), Bells(port), time.monotonic()
        codes = send_codes()
        bells.open(tokens)
        yield Figure(f"Opening {STREAMS:,} streams", time.monotonic() - began, "s")
        yield Figure("Slowest code meanwhile", max(codes.result()), "s", under=1)

        since, codes = newest(), send_codes()
        inbox_campaign(world.api, audience).start()
        bells.wait_for(people, 2)
        world.wait_idle()
        name = f"From item to bell p99, in a campaign to {PEOPLE:,}"
        yield Figure(name, percentile(delays(since, people), 99), "s", under=1)
        yield Figure("Slowest code meanwhile", max(codes.result()), "s", under=1)

        since = newest()
        for person in people[:SINGLES]:
            api.notify({"userId": f"u{person}"}, type)
            time.sleep(0.01)
        bells.wait_for(people[:SINGLES], 3)
        name = f"From item to bell p99, of {SINGLES} singles"
        yield Figure(name, percentile(delays(since, people[:SINGLES]), 99), "s", under=1)
        yield Figure("More memory in the site's process", megabytes() - before, "MB", under=300)
        bells.close()
