from datetime import UTC, datetime

from tests.harness.campaigns import (
    Campaign,
    next_clock_change,
    once_each,
    people,
    received,
    wording,
)
from tests.harness.waiting import wait_until


def at_least(sandbox, provider, count):
    wait_until(lambda: sandbox.stats(provider)["taken"] >= count)


def saying(sandbox, body):
    return [message for message in sandbox.messages() if message["body"] == body]


def at_rest(stack, campaign):
    """Waits until no worker holds any of it, and every outcome has been counted."""
    busy = """
        SELECT count(*) FROM notifier_chunk c JOIN campaigns_wave w USING (fanout_id)
        WHERE w.campaign_id = %s AND (c.lease_id IS NOT NULL OR c.stale)
    """
    wait_until(lambda: stack.sql(busy, [campaign.id]) == [(0,)])


def test_three_pauses_and_a_server_that_hangs_up_leave_one_mail_each(stack, api, sandbox):
    readers = people(api, 300)
    sandbox.switch("smtp", hangUpAfter=100)
    campaign = Campaign(api, readers, "email", rate=50).start()
    for reached in (1, 100, 200):
        at_least(sandbox, "smtp", reached)
        campaign.do("pause")
        at_rest(stack, campaign)
        assert campaign.counts["sent"] == len(sandbox.messages())
        campaign.do("resume")

    campaign.reaches("finished")
    assert received(sandbox) == once_each(readers)
    assert campaign.counts == {"audience": 300, "sent": 300}


def test_a_pause_stops_one_campaign_at_once_and_an_edit_reaches_the_rest(stack, api, sandbox):
    shoppers, bystanders = people(api, 600), people(api, 20)
    campaign = Campaign(api, shoppers, body="Haf price", rate=50).start()
    at_least(sandbox, "fcm", 1)

    campaign.do("pause")
    paused_at = datetime.now(UTC).timestamp()
    Campaign(api, bystanders, body="Other", rate=8).start().reaches("finished")
    at_rest(stack, campaign)
    before = saying(sandbox, "Haf price")
    assert max(message["at"] for message in before) < paused_at + 2
    assert campaign.counts["sent"] == len(before) < 600

    campaign.edit(templates={"en": wording("push", "Half price")}, rate=None)
    campaign.do("resume")

    campaign.reaches("finished")
    assert received(sandbox) == once_each(shoppers + bystanders)
    assert len(saying(sandbox, "Half price")) == 600 - len(before)


def test_a_cancel_accounts_for_everyone(stack, api, sandbox):
    campaign = Campaign(api, people(api, 1500), rate=50).start()
    at_least(sandbox, "fcm", 1)

    campaign.do("cancel")
    at_rest(stack, campaign)

    got = received(sandbox)
    assert set(got.values()) == {1}
    assert campaign.counts == {"audience": 1500, "sent": len(got), "notReached": 1500 - len(got)}


def test_an_unsubscribe_in_mid_campaign_holds(api, sandbox):
    readers = people(api, 40)
    campaign = Campaign(api, readers, "email", rate=5).start()
    at_least(sandbox, "smtp", 1)
    campaign.do("pause")
    leaver = next(reader for reader in reversed(readers) if reader not in received(sandbox))

    api.prefer({"userId": leaver}, "marketing", "email", False)
    campaign.edit(rate=None)
    campaign.do("resume")

    assert campaign.reaches("finished")["reasons"] == {"opted_out": 1}
    assert received(sandbox) == once_each(set(readers) - {leaver})


def test_killing_the_worker_at_ten_a_second_accounts_for_everyone(stack, api, sandbox):
    shoppers = people(api, 200)
    sandbox.switch("fcm", latency=0.3)
    campaign = Campaign(api, shoppers, rate=10).start()
    at_least(sandbox, "fcm", 30)

    stack.signal("bulk.push")
    before_the_kill = set(received(sandbox))
    at_least(sandbox, "fcm", len(before_the_kill) + 15)
    # The rest need not take another fifteen seconds.
    assert campaign.do("pause")["state"] == "paused"
    campaign.edit(rate=None)
    campaign.do("resume")

    campaign.reaches("finished")
    got = received(sandbox)
    repeated = {shopper for shopper, times in got.items() if times > 1}
    assert set(got) == set(shoppers)
    assert repeated <= before_the_kill
    assert len(repeated) <= 20
    assert campaign.counts == {"audience": 200, "sent": 200}


def test_local_time_waves_follow_a_change_of_the_clocks(stack, api, sandbox):
    spring, autumn = (next_clock_change(forward=forward) for forward in (True, False))
    day, new_york = min((spring, "13:00"), (autumn, "14:00"))
    zones = {"Asia/Kathmandu": "03:15", "America/New_York": new_york, "America/Phoenix": "16:00"}
    by_zone = [people(api, 5, timezone=zone) for zone in zones]
    everyone = [person for group in by_zone for person in group]
    campaign = Campaign(api, everyone, localTime=f"{day}T09:00").start()
    waves = campaign.read()["waves"][:-1]
    assert [(wave["zones"], wave["startsAt"]) for wave in waves] == [
        ([zone], f"{day}T{utc}:00Z") for zone, utc in zones.items()
    ]

    so_far = []
    for wave, group in zip(waves, by_zone, strict=True):
        assert received(sandbox) == once_each(so_far)
        stack.sql(
            "UPDATE campaigns_wave SET starts_at = now() WHERE campaign_id = %s AND starts_at = %s",
            [campaign.id, wave["startsAt"]],
        )
        so_far += group
        wait_until(lambda due=so_far: campaign.counts.get("sent") == len(due))

    campaign.reaches("finished")
    assert received(sandbox) == once_each(everyone)
