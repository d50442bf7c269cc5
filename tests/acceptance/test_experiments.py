from collections import Counter

from notifier.notifications.splits import Split
from tests.harness.campaigns import people
from tests.harness.experiments import experiment, tally
from tests.harness.waiting import wait_until


def test_a_killed_worker_and_a_pause_move_nobody(stack, api, sandbox):
    shoppers = people(api, 200)
    sandbox.switch("fcm", latency=0.3)
    campaign = experiment(api, shoppers, holdoutPercent=20, rate=30).start()
    wait_until(lambda: sandbox.stats("fcm")["taken"] >= 20)

    stack.signal("bulk.push")
    assert campaign.do("pause")["state"] == "paused"
    campaign.edit(rate=None)
    campaign.do("resume")
    results = campaign.reaches("finished")["results"]

    split = Split(int(campaign.id), ["A", "B"], [1, 1], holdout_percent=20)
    keys = stack.sql(
        "SELECT user_id, id FROM notifier_recipient WHERE user_id = ANY(%s)", [shoppers]
    )
    places = {user: split.place(key) for user, key in keys}
    dealt = {user: None if held else name for user, (name, held) in places.items()}
    got = {(message["to"], message["body"]) for message in sandbox.messages()}
    assert got == {(user, name) for user, name in dealt.items() if name}
    assert tally(results) == Counter(dealt.values())
    assert tally(results, "sent") == Counter(name for _, name in got)
