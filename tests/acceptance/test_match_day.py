"""Match day on real workers: what depends on their running at once, or on their dying."""

import time
from collections import Counter

import psycopg
import requests

from notifier.codes import FanoutState
from tests.harness.matches import ALERT, REMINDER, UPDATE, Match, alike
from tests.harness.waiting import wait_until


def taken(sandbox):
    return sandbox.stats("fcm")["taken"]


def settle(stack, match):
    """Sends what is still gathering too, which would otherwise arrive during a later test."""
    stack.sql(
        "UPDATE matches_matchjob j SET fire_at = now() FROM matches_match m"
        " WHERE m.id = j.match_id AND m.key = %s AND j.status = 'scheduled'",
        [match.id],
    )
    wait_until(match.is_quiet)


def test_a_move_in_mid_fanout_reminds_everyone_once(stack, api, sandbox):
    fans = api.crowd(2500)
    match = Match(api, alike(fans, "a"))
    match.start_in(1800, windowSeconds=30)
    wait_until(lambda: taken(sandbox))

    match.start_in(7200)
    closing = "SELECT FROM notifier_fanout WHERE state = %s AND closed_at IS NULL"
    wait_until(lambda: not stack.sql(closing, [FanoutState.CANCELLED.value]))
    stopped = match.counts()
    assert stopped["sent"] == taken(sandbox) < 2500

    match.start_in(1200)
    settle(stack, match)
    messages = [m for m in sandbox.messages() if m["data"]["kind"] == "reminder"]
    assert sorted(message["to"] for message in messages) == sorted(fans)
    assert Counter(message["title"][-10:] for message in messages) == {
        "30 minutes": stopped["sent"],
        "20 minutes": stopped["pending"],
    }
    assert match.counts(UPDATE)["sent"] == taken(sandbox) - 2500 == stopped["sent"]


def test_a_lineup_in_mid_fanout_tells_each_affected_person_exactly_once(api, sandbox):
    fans = api.crowd(3000)
    affected = set(fans[::3])
    match = Match(api, {fan: ["ax" if fan in affected else "a"] for fan in fans})
    match.start_in(1800, windowSeconds=5)
    wait_until(lambda: taken(sandbox) > 300)

    match.publish("a")
    wait_until(match.is_quiet)

    heard = match.heard(sandbox)
    reminded = Counter(fan for fan in fans for kind, _ in heard[fan] if kind == REMINDER)
    warned = Counter(fan for fan in fans for _, body in heard[fan] if "not playing" in body)
    assert reminded == dict.fromkeys(fans, 1)
    assert warned == dict.fromkeys(affected, 1)
    assert match.counts(ALERT)["sent"] == taken(sandbox) - 3000 > 0


def test_a_large_audience_is_spread_over_its_window(api, sandbox):
    fans = set(api.crowd(1200))
    match = Match(api, alike(fans, "a"))
    match.start_in(1800, windowSeconds=6)
    wait_until(match.is_quiet)

    times = [message["at"] for message in sandbox.messages() if message["to"] in fans]
    assert len(times) == 1200
    assert times[-1] - times[0] > 3


def test_a_small_contest_and_an_order_overtake_a_large_match(api, sandbox):
    large = Match(api, alike(api.crowd(10_000), "a"))
    large.enter(alike(api.crowd(10_000), "a"))
    small = Match(api, alike(api.crowd(200), "a"))
    buyer = api.user(email=None)
    sandbox.switch("fcm", latency=2)
    large.start_in(1800)
    wait_until(lambda: taken(sandbox))

    small.start_in(1800)
    api.notify(buyer, "order_shipped", {"orderId": "1"})
    wait_until(lambda: small.counts().get("sent") == 200 and sandbox.messages(buyer["token"]))
    large.start_in(-1)

    assert wait_until(lambda: "pending" not in (c := large.counts()) and c)["notReached"] > 0


def test_a_scheduler_killed_between_claim_and_publish_loses_nothing(stack, api, sandbox):
    fans = api.crowd(20)
    match = Match(api, alike(fans, "a"))
    with stack.frozen("beat"):
        match.start_in(7200)
        # What such a scheduler leaves behind: a claim, and no task.
        stack.sql(
            "UPDATE matches_matchjob j SET status = 'claimed', fire_at = now(),"
            " leased_until = now() + interval '1 second'"
            " FROM matches_match m WHERE m.id = j.match_id AND m.key = %s",
            [match.id],
        )
        stack.signal("control")

    wait_until(lambda: match.job()["status"] == "finished")
    assert sorted(message["to"] for message in sandbox.messages()) == sorted(fans)


def test_a_match_fires_while_the_campaigns_tick_is_stuck(stack, api, sandbox):
    fans = api.crowd(5)
    match = Match(api, alike(fans, "a"))
    stuck = "SELECT FROM pg_locks WHERE relation = 'campaigns_campaign'::regclass AND NOT granted"
    with psycopg.connect(stack.status["databaseUrl"]) as holder:
        holder.execute("LOCK campaigns_campaign")
        wait_until(lambda: stack.sql(stuck))
        match.start_in(1800)

        wait_until(lambda: match.job()["status"] == "finished")
        assert len(stack.sql(stuck)) == 1
    assert sorted(message["to"] for message in sandbox.messages()) == sorted(fans)


def test_a_worker_that_comes_back_after_the_start_sends_nothing(stack, api, sandbox):
    match = Match(api, alike(api.crowd(50), "a"))
    with stack.frozen("transactional.push"):
        match.start_in(4)
        wait_until(lambda: match.job()["status"] == "expired")

    buyer = api.user(email=None)
    api.final(api.notify(buyer, "order_shipped", {"orderId": "1"}))
    wait_until(lambda: match.counts() == {"audience": 50, "notReached": 50})
    assert [message["to"] for message in sandbox.messages()] == [buyer["token"]]


def test_every_process_serves_a_new_lineup_within_a_second(stack, api):
    match = Match(api)
    url, key = f"{api.url}{match.path}/lineup", {"Authorization": f"Bearer {api.key}"}

    def versions():
        return {requests.get(url, headers=key, timeout=30).json()["version"] for _ in range(20)}

    match.publish("a")
    assert versions() == {1}
    match.publish("b")
    time.sleep(1)
    assert versions() == {2}
