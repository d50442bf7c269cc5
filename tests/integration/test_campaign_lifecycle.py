from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone

from campaigns import models
from campaigns.managing import pruning
from notifier.api import api_keys
from notifier.deliveries import partitions
from notifier.models import Chunk, DeadLetter, Fanout, Notification, Pending, Scope
from notifier.sending import dead_letters
from tests.factories import CallerFactory
from tests.harness.api import Api, in_seconds
from tests.harness.campaigns import Campaign, once_each, people, received, wording


def twice_at_once(action):
    def run(_):
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(run, range(2)))


def held_after_first_wave(api, workers, shoppers, size, **more):
    campaign = Campaign(api, shoppers, firstWave=size, **more).start()
    assert campaign.reaches("paused", workers)["pauseReason"] == "first_wave"
    return campaign


def test_a_draft_sends_nothing_and_once_started_reaches_everyone_once(api, sandbox, workers):
    shoppers = people(api, 1200)
    campaign = Campaign(api, shoppers)
    workers.step()
    assert (campaign.read()["state"], sandbox.messages()) == ("draft", [])

    assert campaign.do("start")["counts"]["pending"] == 1200
    document = campaign.reaches("finished", workers)

    assert received(sandbox) == once_each(shoppers)
    assert campaign.counts == {"audience": 1200, "sent": 1200}
    assert [action["action"] for action in document["actions"]] == [
        "finished",
        "started",
        "created",
    ]
    assert document["actions"][1]["by"].startswith("API: service-")
    [line] = api.get(f"/users/{shoppers[0]}/notifications")
    assert (line["campaignId"], line["status"]) == (campaign.id, "sent")


def test_a_double_click_creates_and_starts_nothing_twice(api, sandbox, workers):
    shoppers = people(api, 5)
    first, second = twice_at_once(lambda: Campaign(api, shoppers, idempotencyKey="sale"))
    assert first.id == second.id

    twice_at_once(first.start)
    first.reaches("finished", workers)
    first.start()
    workers.step()

    assert received(sandbox) == once_each(shoppers)
    assert Fanout.objects.count() == 1


def test_an_idempotency_key_cannot_name_two_campaigns(api):
    shoppers = people(api, 1)
    Campaign(api, shoppers, idempotencyKey="sale")
    with pytest.raises(AssertionError, match="idempotency_conflict"):
        Campaign(api, shoppers, body="Other", idempotencyKey="sale")


def test_a_scheduled_campaign_waits_and_can_be_moved(api, sandbox, workers):
    shoppers = people(api, 3)
    campaign = Campaign(api, shoppers[:1], sendAt=in_seconds(3600)).start()
    workers.step()
    assert campaign.do("pause")["state"] == "paused"
    assert campaign.do("resume")["state"] == "scheduled"
    workers.step()
    assert sandbox.messages() == []

    campaign.edit(sendAt=None, audience={"userIds": shoppers})

    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers)


def test_a_pause_stops_a_chunk_that_is_already_queued_and_no_other_campaign(api, sandbox, workers):
    shoppers, others = people(api, 5), people(api, 5)
    campaign, other = Campaign(api, shoppers).start(), Campaign(api, others).start()
    workers.step(["control"])

    assert campaign.do("pause")["pauseReason"] == "manual"
    other.reaches("finished", workers)
    assert received(sandbox) == once_each(others)

    campaign.do("resume")
    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers + others)


def test_a_pause_holds_retries(api, sandbox, workers):
    shoppers = people(api, 3)
    sandbox.switch("fcm", fault="error", faultCalls=3)
    campaign = Campaign(api, shoppers).start()
    workers.run_until(lambda: Pending.objects.count() == 3)

    campaign.do("pause")
    workers.skip_waits()
    workers.run_until(lambda: Pending.objects.filter(parked=True).count() == 3)
    assert (sandbox.messages(), campaign.counts["pending"]) == ([], 3)

    campaign.do("resume")
    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each(shoppers)


def test_a_first_wave_waits_for_approval_and_the_rest_get_the_mended_wording(api, sandbox, workers):
    shoppers = people(api, 30)
    campaign = held_after_first_wave(api, workers, shoppers, 10, body="Haf price")
    assert campaign.counts == {"audience": 30, "sent": 10, "pending": 20}

    campaign.edit(templates={"en": wording("push", "Half price")}, rate=1000)
    campaign.do("resume")
    document = campaign.reaches("finished", workers)

    assert [message["body"] for message in sandbox.messages()] == ["Haf price"] * 10 + [
        "Half price"
    ] * 20
    assert received(sandbox) == once_each(shoppers)
    assert "approved" in [action["action"] for action in document["actions"]]


def test_resuming_a_manual_pause_does_not_approve_the_first_wave(api, sandbox, workers):
    campaign = Campaign(api, people(api, 6), firstWave=2).start()
    campaign.do("pause")
    campaign.do("resume")
    assert campaign.reaches("paused", workers)["pauseReason"] == "first_wave"
    assert len(sandbox.messages()) == 2


def test_a_first_wave_that_covers_everyone_needs_no_approval(api, workers):
    Campaign(api, people(api, 4), firstWave=4).start().reaches("finished", workers)


def test_a_cancel_counts_the_rest_as_not_reached(api, sandbox, workers):
    campaign = held_after_first_wave(api, workers, people(api, 30), 10)

    assert campaign.do("cancel")["state"] == "cancelled"
    workers.finish_fanouts()

    assert campaign.counts == {"audience": 30, "sent": 10, "notReached": 20}
    assert len(sandbox.messages()) == 10
    assert campaign.attempt("resume").status_code == campaign.attempt("start").status_code == 409


def test_a_cancel_before_planning_still_accounts_for_everyone(api, sandbox, workers):
    campaign = Campaign(api, people(api, 7)).start()
    campaign.do("cancel")
    assert campaign.counts == {"audience": 7, "notReached": 7}
    workers.finish_fanouts()
    assert (campaign.counts, sandbox.messages()) == ({"audience": 7, "notReached": 7}, [])


def test_nothing_goes_out_after_the_deadline(api, sandbox, workers):
    campaign = held_after_first_wave(api, workers, people(api, 8), 3, expiresAt=in_seconds(600))
    campaign.edit(expiresAt=in_seconds(1.5))

    document = campaign.reaches("finished", workers)
    campaign.do("resume")
    workers.step()

    assert campaign.counts == {"audience": 8, "sent": 3, "notReached": 5}
    assert len(sandbox.messages()) == 3
    assert "5 not reached" in document["actions"][0]["detail"]


def test_a_slow_campaign_does_not_expire_before_its_pace_lets_it_finish(api, sandbox):
    Campaign(api, people(api, 2), windowSeconds=20 * 86_400).start()
    assert Notification.objects.get().expires_at > timezone.now() + timedelta(days=26)


def test_time_spent_paused_lengthens_the_window(api, workers):
    campaign = Campaign(api, people(api, 2), windowSeconds=600).start()
    campaign.do("pause")
    models.Campaign.objects.update(paused_at=Now() - timedelta(hours=1))
    campaign.do("resume")
    assert Fanout.objects.get().window_seconds == pytest.approx(4200, abs=60)


def test_what_can_change_depends_on_the_state(api, sandbox):
    campaign = Campaign(api, people(api, 2)).start()

    def refusal(**changes):
        response = api.request("PATCH", campaign.path, changes)
        return response.status_code, response.json()["code"], response.json()["field"]

    assert refusal(rate=5) == (409, "not_paused", "rate")
    campaign.do("pause")
    assert refusal(audience={"all": True}) == (409, "too_late", "audience")
    broken = {"en": wording("push", "Hi {{ user.name }}")}
    assert refusal(templates=broken) == (422, "template_error", "templates.en.push.body")
    assert campaign.read()["templates"]["en"]["push"]["body"] == "Half price"


def test_too_many_failures_pause_it_with_the_reason(api, sandbox, workers):
    uninstalled = people(api, 70, prefix="dead")
    shoppers = uninstalled + people(api, 60, prefix="invalid") + people(api, 100)
    campaign = Campaign(api, shoppers, rate=50).start()

    document = campaign.reaches("paused", workers)
    assert document["pauseReason"] == "failures"
    assert "rejected" in document["pauseDetail"]
    assert document["counts"]["pending"] > 0

    campaign.edit(rate=None)
    campaign.do("resume")
    assert campaign.reaches("finished", workers)["reasons"] == {"dead_address": 70, "rejected": 60}


def test_uninstalled_apps_do_not_pause_it(api, sandbox, workers):
    shoppers = people(api, 80, prefix="dead") + people(api, 60)
    campaign = Campaign(api, shoppers, rate=60).start()
    assert campaign.reaches("finished", workers)["reasons"] == {"dead_address": 80}


def test_a_retry_goes_only_to_the_failed(api, sandbox, workers):
    type = api.define(priority="bulk", maxAttempts=1)
    shoppers, dead, [opted_out] = people(api, 10), people(api, 1, prefix="dead"), people(api, 1)
    api.prefer({"userId": opted_out}, type, "push", False)
    sandbox.switch("fcm", fault="error", faultCalls=3)
    campaign = Campaign(api, {"all": True}, type=type).start()
    failed = campaign.reaches("finished", workers)["reasons"]["retries_exhausted"]
    api.prefer({"userId": opted_out}, type, "push", True)
    people(api, 1)

    retried, again = campaign.do("retry-failed"), campaign.do("retry-failed")
    assert (retried["state"], again["counts"]["pending"]) == ("running", failed)
    campaign.reaches("finished", workers)

    assert received(sandbox) == once_each(shoppers)
    assert campaign.counts == {"audience": 12, "sent": 10, "failed": len(dead), "skipped": 1}
    assert not DeadLetter.objects.exists()
    assert campaign.do("retry-failed")["state"] == "finished"


def test_a_missing_attribute_fails_one_person_and_a_retry_mends_it(api, sandbox, workers):
    ada, nameless = people(api, 2, first_name="Ada")
    campaign = Campaign(api, [ada, nameless], body="Hi {{ user.first_name }}").start()
    api.call("PUT", f"/users/{nameless}", {"attributes": {"first_name": None}})
    assert campaign.reaches("finished", workers)["reasons"] == {"template_error": 1}

    campaign.edit(templates={"en": wording("push", "Hi {{ user.first_name | default('you') }}")})
    campaign.do("retry-failed")
    campaign.reaches("finished", workers)

    assert [(m["to"], m["body"]) for m in sandbox.messages()] == [
        (ada, "Hi Ada"),
        (nameless, "Hi you"),
    ]


def test_skips_are_counted_by_reason(api, sandbox, workers):
    type = api.define(priority="bulk", cap={"count": 1, "perSeconds": 3600})
    reached, capped, opted_out = people(api, 3)
    deviceless = api.user(tokens=[])["userId"]
    api.prefer({"userId": opted_out}, type, "push", False)
    Campaign(api, [capped], type=type).start().reaches("finished", workers)

    campaign = Campaign(api, [reached, capped, opted_out, deviceless], type=type).start()

    reasons = campaign.reaches("finished", workers)["reasons"]
    assert reasons == {"frequency_cap": 1, "opted_out": 1, "no_address": 1}
    assert campaign.counts == {"audience": 4, "sent": 1, "skipped": 3}


def test_quiet_hours_hold_one_person_and_not_the_others(api, sandbox, workers):
    awake, asleep = people(api, 2)
    now, hour = timezone.now(), timedelta(hours=1)
    hours = {"start": f"{now - hour:%H:%M}", "end": f"{now + hour:%H:%M}"}
    api.call("PUT", f"/users/{asleep}", {"quietHours": hours})
    campaign = Campaign(api, [awake, asleep]).start()
    workers.run_until(lambda: campaign.counts == {"audience": 2, "sent": 1, "pending": 1})
    assert (campaign.read()["state"], received(sandbox)) == ("running", once_each([awake]))

    api.call("PUT", f"/users/{asleep}", {"quietHours": None})
    Chunk.objects.update(not_before=Now())

    campaign.reaches("finished", workers)
    assert received(sandbox) == once_each([awake, asleep])


def test_a_whole_type_can_be_paused(api, sandbox, workers):
    reader = api.user()
    marketing = Api(api_keys.issue(CallerFactory(), [Scope.CAMPAIGNS])[1])
    assert marketing.request("POST", "/types/login_code/pause").status_code == 403
    marketing.call("POST", "/types/weekly_digest/pause")

    items = [{"title": "News", "url": "https://example.com"}]
    digest = api.notify(reader, "weekly_digest", {"items": items})
    workers.finish(api, api.notify(reader, "order_shipped", {"orderId": "1"}, channels=["push"]))
    workers.run_until(Pending.objects.filter(parked=True).exists)
    assert sandbox.messages(reader["email"]) == []

    marketing.call("POST", "/types/weekly_digest/resume")
    assert workers.finish(api, digest)["status"] == "sent"


def test_a_campaign_keeps_its_totals_after_its_history_is_removed(api, workers):
    campaign = Campaign(api, people(api, 3)).start()
    campaign.reaches("finished", workers)
    pruning.prune_campaigns()
    assert models.Member.objects.count() == 3

    models.Campaign.objects.update(ended_at=Now() - timedelta(days=1000))
    pruning.prune_campaigns()
    assert Fanout.objects.exists(), "its deliveries are still there"
    partitions.drop(Notification.objects.get().day)
    pruning.prune_campaigns()

    assert campaign.counts == {"audience": 3, "sent": 3}
    assert not models.Member.objects.exists()
    assert not Notification.objects.exists()
    assert [found["campaignId"] for found in api.get("/campaigns?state=finished")] == [campaign.id]


def test_the_list_of_campaigns_adds_up_no_chunks_of_those_long_over(api, workers):
    campaign = Campaign(api, people(api, 3)).start()
    campaign.reaches("finished", workers)
    models.Campaign.objects.update(ended_at=Now() - timedelta(hours=2))
    Chunk.objects.update(sent=2, failed=1)

    assert (api.get("/campaigns")[0]["counts"]["sent"], campaign.counts["sent"]) == (3, 2)
    pruning.prune_campaigns()
    assert api.get("/campaigns")[0]["counts"]["sent"] == 2


def test_a_window_spreads_the_send(api, sandbox, workers):
    Campaign(api, people(api, 100), windowSeconds=600).start()
    workers.run_until(sandbox.messages)
    workers.step()
    assert len(sandbox.messages()) < 10


def test_retrying_the_failed_gives_each_a_whole_round(api, workers, sandbox):
    [person] = people(api, 1)
    type = api.define(priority="bulk", onUnknown="hold", maxAttempts=2, retrySeconds=0.01)
    sandbox.switch("fcm", fault="take_and_drop", faultCalls=1)
    campaign = Campaign(api, [person], type=type).start()
    campaign.reaches("finished", workers)
    dead_letters.settle_unknown(DeadLetter.objects.get().key, arrived=False, author="test")
    workers.step()
    sandbox.switch("fcm", fault="unavailable", faultCalls=1)
    campaign.do("retry-failed")
    campaign.reaches("finished", workers)

    assert campaign.counts == {"audience": 1, "sent": 1}
