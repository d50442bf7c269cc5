from datetime import UTC, datetime, timedelta

import pytest
from django.db.models.functions import Now

from campaigns import guards, selection
from campaigns.models import Wave
from notifier.fanout import audiences
from notifier.models import Fanout, Recipient
from tests.harness.campaigns import Campaign, next_clock_change, once_each, people, received

NEW_YORK, TOKYO = "America/New_York", "Asia/Tokyo"


def morning():
    return f"{datetime.now(UTC) + timedelta(3):%Y-%m-%d}T09:00"


def bring_on(zone):
    """Moves the clock on to this zone's wave."""
    at = Wave.objects.get(peopled_zones__contains=[zone]).starts_at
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
    why_not = audiences.of(Fanout.objects.get()).why_not(Recipient.objects.get(user_id=waits))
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


def test_waves_that_overlap_share_the_rate(api, sandbox, workers):
    shoppers = people(api, 50, timezone=TOKYO) + people(api, 50, timezone=NEW_YORK)
    Campaign(api, shoppers, localTime=morning(), rate=2).start()
    bring_on(NEW_YORK)
    workers.run_until(lambda: [fanout.rate for fanout in Fanout.objects.all()] == [1, 1])
