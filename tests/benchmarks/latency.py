"""How long a login code takes, from the POST to the provider."""

import asyncio
import time
from uuid import uuid4

import orjson
import pyqwest
import uvloop

from tests.benchmarks import matchday, processor
from tests.benchmarks.figures import Figure, percentile
from tests.benchmarks.world import FIRST_NUMBER, WITH_NUMBERS
from tests.harness.waiting import wait_until

# The others get the SMS campaign.
_CODE_PEOPLE = 40_000
_BUSY_PEOPLE = 200_000


def traffic(world, seconds, codes, orders=0):
    """Posts at these rates whatever the answers take. Returns each code's latency."""
    log, due_at = world.carrier.texts(), {}
    headers = {"authorization": f"Bearer {world.api.key}", "content-type": "application/json"}

    async def post(client, places, person, type, data):
        body = {"userId": f"u{person}", "type": type, "data": data, "idempotencyKey": uuid4().hex}
        async with places:
            response = await client.post(
                f"{world.api.url}/notifications", headers, orjson.dumps(body)
            )
        assert response.status == 202, response.content

    async def stream(rate, type, data):
        client = pyqwest.Client(pyqwest.HTTPTransport(enable_otel=False))
        places, started = asyncio.Semaphore(200), time.time()
        async with asyncio.TaskGroup() as posts:
            for index in range(round(rate * seconds)):
                due = started + index / rate
                await asyncio.sleep(due - time.time())
                if type == "login_code":
                    due_at[FIRST_NUMBER + index + 1] = due
                posts.create_task(post(client, places, index + 1, type, data))

    async def both():
        await asyncio.gather(
            stream(codes, "login_code", {"code": "123456"}),
            stream(orders, "order_shipped", {"orderId": "A1"}),
        )

    def latencies():
        return [moment - due_at[number] for moment, number in log if number in due_at]

    uvloop.run(both())
    wait_until(lambda: len(latencies()) >= len(due_at), timeout=120, interval=0.2)
    assert len(latencies()) == len(due_at)
    return latencies()


def codes(world):
    world.populate(_BUSY_PEOPLE)
    traffic(world, 1, codes=20)
    idle = traffic(world, 20, codes=20)
    yield Figure("Login code p99 at 20/s, idle", percentile(idle, 99), "s", under=0.1)

    match_id = matchday.enter(world, _BUSY_PEOPLE)
    texted = world.audience(range(_CODE_PEOPLE + 1, WITH_NUMBERS + 1))
    campaigns = [world.start_campaign("sms", texted), world.start_campaign("push", {"all": True})]
    world.api.schedule(match_id, 1800)
    time.sleep(2)
    texts = world.carrier.texts()
    busy = traffic(world, 20, codes=20)
    moments = [moment for moment, _ in texts]
    assert _all_still_sending(world, match_id, campaigns), "A fan-out ended before the codes did"
    for path in campaigns:
        world.api.call("POST", f"{path}/cancel")
    world.api.schedule(match_id, None)
    world.wait_idle()
    yield Figure("Login code p50 at 20/s, under three fan-outs", percentile(busy, 50), "s")
    yield Figure("Login code p99 under them", percentile(busy, 99), "s", under=0.3)
    yield Figure(
        "SMS meanwhile, on the 200/s account", len(moments) / (moments[-1] - moments[0]), "/s"
    )
    peak = max(
        sum(m <= other < m + 1 for other in moments[at : at + 400]) for at, m in enumerate(moments)
    )
    yield Figure("SMS meanwhile, in the busiest second", peak, under=201)


def _all_still_sending(world, match_id, campaigns):
    states = [world.api.get(path)["state"] for path in campaigns]
    return world.api.job(match_id)["counts"]["pending"] and set(states) == {"running"}


def steady(world):
    def run(seconds):
        """The codes' p99, and the age of the oldest waiting work at the end."""
        p99 = percentile(traffic(world, seconds, 115, 165), 99)
        [(behind,)] = world.sql(
            "SELECT coalesce(date_part('epoch', now() - min(due_at)), 0) FROM notifier_pending"
        )
        world.wait_idle()
        return p99, max(behind, 0)

    world.populate(WITH_NUMBERS)
    world.sql("UPDATE notifier_account SET rate = 1000 WHERE name LIKE 'sms-%'")
    with world.slow_providers():
        used_before = processor.seconds_used(world)
        p99, behind = run(60)
        used = processor.seconds_used(world) - used_before
        yield from processor.cost_of_each("A single notification", used, 280 * 60)
        yield Figure("Login code p99 at 115 codes and 165 orders a second", p99, "s", under=0.5)
        yield Figure("Oldest waiting work after that minute", behind, "s", under=2)
    world.sql("UPDATE notifier_account SET rate = NULL")


def pausing(world):
    world.populate(_BUSY_PEOPLE)
    log = world.receiver.pushes()
    path = world.start_campaign("push", {"all": True})
    wait_until(lambda: len(log) > 20_000)
    paused_at = time.time()
    world.api.call("POST", f"{path}/pause")
    time.sleep(4)
    yield Figure(
        "Pause until the last push", max(moment for moment, _ in log) - paused_at, "s", under=2
    )
    world.api.call("POST", f"{path}/cancel")
    world.wait_idle()
