from collections import Counter

from tests.harness.waiting import wait_until


def everyone_counted(api, match_id, size):
    return wait_until(lambda: (c := api.job(match_id)["counts"])["sent"] == size and c)


def test_killing_the_workers_in_mid_fanout_misses_nobody(stack, api, sandbox):
    fans = api.crowd(5000)
    sandbox.switch("fcm", latency=0.5)
    match_id = api.match(fans)
    api.schedule(match_id, 1800, windowSeconds=5)
    wait_until(lambda: sandbox.stats("fcm")["taken"] >= 1000)

    stack.signal("transactional.push")

    assert everyone_counted(api, match_id, 5000)["pending"] == 0
    messages = sandbox.messages()
    assert {message["to"] for message in messages} == set(fans)
    originals = Counter(m["to"] for m in messages if not m["title"].startswith("Copy"))
    assert set(originals.values()) == {1}
    assert len({message["collapseId"] for message in messages}) == 1


def test_emptying_redis_in_mid_fanout_misses_nobody_and_doubles_nothing(stack, api, sandbox):
    fans = api.crowd(5000)
    match_id = api.match(fans)
    api.schedule(match_id, 1800, windowSeconds=4)
    for reached in (1, 2000, 3500):
        wait_until(lambda reached=reached: sandbox.stats("fcm")["taken"] >= reached)
        stack.redis.flushall()

    everyone_counted(api, match_id, 5000)
    assert sorted(message["to"] for message in sandbox.messages()) == sorted(fans)


def test_two_beats_do_not_double_a_send(stack, api, sandbox):
    fans = api.crowd(1500)
    match_ids = [api.match(fans) for _ in range(3)]
    with stack.also_running("beat"):
        with stack.frozen("beat"):
            first = api.match(fans[:1])
            api.schedule(first, 1800)
            everyone_counted(api, first, 1)
        sandbox.reset()
        for match_id in match_ids:
            api.schedule(match_id, 1800)
        for match_id in match_ids:
            everyone_counted(api, match_id, 1500)

    received = Counter((m["to"], m["data"]["matchId"]) for m in sandbox.messages())
    assert received == {(fan, match_id): 1 for fan in fans for match_id in match_ids}
