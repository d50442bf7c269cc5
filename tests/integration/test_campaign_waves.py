from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db.models.functions import Now

from campaigns.checking import guards
from campaigns.models import Wave
from campaigns.targeting import selection
from notifier.models import Chunk, Fanout, Notification, Recipient
from notifier.notifications import audiences
from tests.harness.campaigns import Campaign, next_clock_change, once_each, people, received

NEW_YORK, TOKYO = "America/New_York", "Asia/Tokyo"


def morning():
    return f"{datetime.now(UTC) + timedelta(3):%Y-%m-%d}T09:00"


def bring_on(zone):
    """Moves the clock on to this zone's wave."""
    at = Wave.objects.get(zones__contains=[zone]).starts_at
    Wave.objects.filter(starts_at__lte=at, fanout=None).update(starts_at=Now())


def send_wave(workers, zone):
    bring_on(zone)
    workers.step()
    workers.finish_fanouts()


@pytest.mark.parametrize(
    ("forward", "local", "utc"), [(True, "02:30", "07:30"), (False, "01:30", "05:30")]
)
def test_a_missing_and_a_repeated_local_time_each_send_once(
    api, sandbox, workers, monkeypatch, forward, local, utc
):
    monkeypatch.setattr(guards, "MAX_DAYS_AHEAD", 400)
    day, shoppers = next_clock_change(forward=forward), people(api, 2, timezone=NEW_YORK)
    campaign = Campaign(api, shoppers, localTime=f"{day}T{local}").start()
    assert [w["startsAt"] for w in campaign.read()["waves"] if not w["lastPass"]] == [
        f"{day}T{utc}:00Z"
    ]

    bring_on(NEW_YORK)

    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers)


def test_people_who_change_zone_between_waves_get_it_once(api, sandbox, workers):
    stays, flies_west = people(api, 2, timezone=TOKYO)
    waits, flies_east = people(api, 2, timezone=NEW_YORK)
    [zoneless] = people(api, 1)
    campaign = Campaign(api, {"all": True}, localTime=morning()).start()
    workers.step()
    document = campaign.read()
    assert (document["state"], sandbox.messages()) == ("scheduled", [])
    assert [(wave["zones"], wave["audience"]) for wave in document["waves"]] == [
        ([TOKYO], 2),
        (["UTC"], 1),
        ([NEW_YORK], 2),
        ([], 0),
    ]

    send_wave(workers, TOKYO)
    assert campaign.counts == {"audience": 5, "sent": 2, "pending": 3}
    why_not = audiences.for_fanout(Fanout.objects.get()).why_not(
        Recipient.objects.get(user_id=waits)
    )
    assert "America/New_York, is in another wave" in why_not
    api.call("PUT", f"/users/{flies_west}", {"timezone": NEW_YORK})
    api.call("PUT", f"/users/{flies_east}", {"timezone": TOKYO})
    send_wave(workers, "UTC")
    assert received(sandbox) == once_each([stays, flies_west, zoneless])
    bring_on(NEW_YORK)

    last_pass = campaign.reaches("finished", workers)["waves"][-1]
    assert received(sandbox) == once_each([stays, flies_west, zoneless, waits, flies_east])
    assert (last_pass["lastPass"], last_pass["sent"]) == (True, 1)
    assert campaign.counts == {"audience": 5, "sent": 5}


def test_where_the_time_has_passed_it_goes_at_once_and_a_cancel_counts_the_rest(
    api, sandbox, workers
):
    early = people(api, 1, timezone=TOKYO) + people(api, 1, timezone="Asia/Kathmandu")
    people(api, 3, timezone=NEW_YORK)
    campaign = Campaign(api, {"all": True}, localTime=f"{datetime.now(UTC):%Y-%m-%dT%H:%M}").start()
    workers.finish_fanouts()
    assert (received(sandbox), campaign.read()["state"]) == (once_each(early), "running")

    waves = campaign.do("cancel")["waves"]

    assert [wave["state"] for wave in waves] == ["finished", "cancelled", "cancelled"]
    assert campaign.counts == {"audience": 5, "sent": 2, "notReached": 3}


def test_a_large_audience_is_surveyed_in_the_background(api, sandbox, workers, monkeypatch):
    monkeypatch.setattr(selection, "EXACT_UP_TO", 2)
    people(api, 3, timezone=TOKYO)
    people(api, 1, timezone=NEW_YORK)
    campaign = Campaign(api, {"all": True}, localTime=morning())
    assert campaign.do("start")["waves"] == []

    waves = workers.run_until(lambda: campaign.read()["waves"])

    assert [wave["audience"] for wave in waves] == [3, 1, 0]


def test_a_first_wave_spans_zones(api, sandbox, workers):
    shoppers = people(api, 2, timezone=TOKYO) + people(api, 4, timezone=NEW_YORK)
    campaign = Campaign(api, shoppers, localTime=morning(), firstWave=3).start()
    bring_on(NEW_YORK)

    assert campaign.reaches("paused", workers)["counts"]["sent"] == 3
    campaign.do("resume")

    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers)


def test_a_first_wave_that_covers_every_zone_needs_no_approval(api, sandbox, workers):
    shoppers = people(api, 2, timezone=TOKYO) + people(api, 2, timezone=NEW_YORK)
    campaign = Campaign(api, shoppers, localTime=morning(), firstWave=4).start()
    bring_on(NEW_YORK)

    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers)


def test_a_first_wave_that_ends_with_its_zone_can_be_approved_before_the_next(api, workers):
    shoppers = people(api, 2, timezone=TOKYO) + people(api, 2, timezone=NEW_YORK)
    campaign = Campaign(api, shoppers, localTime=morning(), firstWave=2).start()
    bring_on(TOKYO)

    assert campaign.reaches("paused", workers)["pauseReason"] == "first_wave"


def test_quiet_hours_in_a_first_wave_hold_up_no_other_zone(api, sandbox, workers):
    awake, asleep = people(api, 2, timezone=TOKYO)
    later = people(api, 2, timezone=NEW_YORK)
    now, hour = datetime.now(ZoneInfo(TOKYO)), timedelta(hours=1)
    hours = {"start": f"{now - hour:%H:%M}", "end": f"{now + hour:%H:%M}"}
    api.call("PUT", f"/users/{asleep}", {"quietHours": hours})
    campaign = Campaign(api, {"all": True}, localTime=morning(), firstWave=4).start()
    bring_on(TOKYO)
    workers.run_until(sandbox.messages)

    bring_on(NEW_YORK)
    workers.run_until(lambda: received(sandbox) == once_each([awake, *later]))

    api.call("PUT", f"/users/{asleep}", {"quietHours": None})
    Chunk.objects.update(not_before=Now())
    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each([awake, asleep, *later])


def test_people_added_in_zones_that_had_nobody_get_it_at_their_own_time(api, sandbox, workers):
    so_far = people(api, 1, timezone="UTC")
    campaign = Campaign(api, {"all": True}, localTime=morning()).start()
    [east], [west] = people(api, 1, timezone=TOKYO), people(api, 1, timezone=NEW_YORK)

    bring_on("Pacific/Auckland")
    workers.run_until(lambda: not Wave.objects.filter(starts_at__lte=Now()).exists())
    assert campaign.read()["state"] == "scheduled"
    bring_on(TOKYO)
    workers.run_until(lambda: received(sandbox) == once_each([east]))
    bring_on(NEW_YORK)

    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each([east, *so_far, west])


def test_the_last_pass_waits_for_someone_added_in_a_zone_further_west(api, sandbox, workers):
    first = people(api, 1, timezone=TOKYO)
    campaign = Campaign(api, {"all": True}, localTime=morning()).start()
    bring_on(TOKYO)
    workers.run_until(sandbox.messages)
    deadline = Notification.objects.get().expires_at
    added = people(api, 1, timezone=NEW_YORK)

    workers.run_until(lambda: len(campaign.read()["waves"]) == 3)
    workers.step()
    assert campaign.counts == {"audience": 2, "sent": 1, "pending": 1}
    assert Notification.objects.get().expires_at > deadline + timedelta(hours=12)

    bring_on(NEW_YORK)
    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(first + added)


def test_a_local_time_campaign_to_nobody_finishes(api, workers):
    campaign = Campaign(api, {"all": True}, localTime=morning()).start()
    bring_on("UTC")
    assert campaign.reaches("finished", workers)["counts"]["audience"] == 0


def test_waves_that_overlap_share_the_rate(api, sandbox, workers):
    shoppers = people(api, 50, timezone=TOKYO) + people(api, 50, timezone=NEW_YORK)
    Campaign(api, shoppers, localTime=morning(), rate=2).start()
    bring_on(NEW_YORK)
    workers.run_until(lambda: [fanout.rate for fanout in Fanout.objects.all()] == [1, 1])
