"""Sending does no work twice, and nothing large or late holds up the rest."""

from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from notifier import accounts
from notifier.fanout import chunks, clock
from notifier.models import Account, Fanout, Pending
from notifier.notifications.compose import Composer
from notifier.notifications.digests import contents
from notifier.runtime import redis_client
from notifier.sending import drain, recorder
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign, once_each, people, received
from tests.harness.digests import gathering
from tests.harness.waiting import wait_until


def limit_rate(rate):
    accounts.current()
    Account.objects.update(rate=rate)
    accounts.forget()


def test_people_are_rendered_only_as_their_messages_can_go(api, workers, sandbox, monkeypatch):
    monkeypatch.setattr(chunks, "SLICE_SECONDS", 0.3)
    crowd, rendered, compose = people(api, 100), [], Composer.compose
    campaign = Campaign(api, crowd, "email", "Hi {{ user.id }}").start()
    limit_rate(50)
    monkeypatch.setattr(Composer, "compose", lambda *a: rendered.append(a) or compose(*a))
    slices, send_to = [], chunks._send_to
    monkeypatch.setattr(chunks, "_send_to", lambda *a: slices.append(send_to(*a)))
    campaign.reaches("finished", workers)

    assert received(sandbox) == once_each(crowd)
    # At the end of a slice, one grant's worth may be left over.
    assert len(slices) > 1 and len(rendered) <= 100 + 4 * len(slices)  # noqa: PT018


def test_a_first_wave_is_a_fair_sample_though_half_cannot_be_reached(
    api, workers, sandbox, monkeypatch
):
    monkeypatch.setattr(chunks, "SLICE_SECONDS", 0.1)
    without = api.crowd(600)
    campaign = Campaign(api, people(api, 600) + without, "sms", firstWave=200).start()
    limit_rate(100)
    workers.run_until(lambda: sum(campaign.counts.get(n, 0) for n in ("sent", "skipped")) == 200)

    assert 70 < campaign.counts["sent"] < 130
    # The second chunk holds a sixth of the audience, and its turn needs the fewest tokens.
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM notifier_delivery GROUP BY chunk ORDER BY chunk")
        assert cursor.fetchall() in ([(166,), (34,)], [(167,), (33,)])


def test_a_batch_closes_only_so_many_items_and_sends_its_other_rows(
    api, workers, sandbox, monkeypatch
):
    monkeypatch.setattr(contents, "ITEMS_IN_A_BATCH", 3)
    type, users = gathering(api), [api.user() for _ in range(4)]
    for user in users[:3] * 3:
        api.notify(user, type, {"name": "a"})
    api.notify(users[3], api.define(body="Charged"))
    workers.skip_waits()
    drain.drain("transactional.push")
    assert recorder.get().flush(30)

    assert sorted(message["body"] for message in sandbox.messages()) == ["3: a a a ", "Charged"]
    workers.run_until(lambda: len(sandbox.messages()) == 4)


def test_what_was_due_stays_due_when_the_clock_steps_back(api, workers, sandbox, monkeypatch):
    step, type, crowd = timedelta(seconds=100), api.define(), people(api, 3)
    campaign = Campaign(api, crowd, rate=100).start()
    wait_until(lambda: workers.tick() or Fanout.objects.exists())
    now = api.notify(api.user(), type)
    later = api.notify(api.user(), type, sendAt=in_seconds(50))
    Pending.objects.update(due_at=F("due_at") + step)
    Fanout.objects.update(starts_at=F("starts_at") + step, paced_until=F("paced_until") + step)
    for name in redis_client.client().scan_iter("ratelimit:*"):
        future = (timezone.now() + step).timestamp()
        redis_client.client().hset(
            name, mapping=dict.fromkeys(["at", "asked_at", "paused_until"], future)
        )
    monkeypatch.setattr(clock, "_last_seen", timezone.now() + step)
    monkeypatch.setattr(clock, "_rewinds_to_come", [])
    clock.follow_clock()
    # As a worker does that read the clock before its step.
    Fanout.objects.update(paced_until=timezone.now() + step)

    assert workers.finish(api, now)["status"] == "sent"
    assert not Fanout.objects.filter(paced_until__gt=timezone.now() + step / 2).exists()
    campaign.reaches("finished", workers)
    assert not api.notification(later)["final"]
