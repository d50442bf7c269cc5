from collections import Counter

from notifier.fanout import planning
from notifier.models import NotificationType, Pending
from tests.harness.campaigns import Campaign, people, received


def test_a_first_wave_is_drawn_from_the_whole_audience(api, sandbox, workers, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_SIZE", 100)
    shoppers = people(api, 500)

    Campaign(api, shoppers, firstWave=100).start().reaches("paused", workers)

    ages = [shoppers.index(user) for user in received(sandbox)]
    assert Counter(age // 100 for age in ages) == dict.fromkeys(range(5), 20)
    assert 20 < sum(age % 100 < 50 for age in ages) < 80


def test_a_first_wave_smaller_than_the_number_of_chunks_favours_none(
    api, sandbox, workers, monkeypatch
):
    monkeypatch.setattr(planning, "CHUNK_SIZE", 1)
    shoppers = people(api, 200)

    Campaign(api, shoppers, firstWave=8).start().reaches("paused", workers)

    assert len(received(sandbox)) == 8
    assert max(map(shoppers.index, received(sandbox))) > 20


def test_a_first_wave_is_not_out_until_its_retries_are(api, sandbox, workers):
    NotificationType.objects.update(retry_seconds=600)
    sandbox.switch("fcm", fault="error", faultCalls=2)
    campaign = Campaign(api, people(api, 5), firstWave=2).start()
    workers.run_until(lambda: Pending.objects.count() == 2)
    workers.step()
    assert campaign.read()["state"] == "running"

    workers.skip_waits()

    assert campaign.reaches("paused", workers)["counts"]["sent"] == 2
