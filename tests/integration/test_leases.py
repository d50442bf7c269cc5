"""A worker freezes with calls under way, its lease lapses, and the tick takes over."""

import time
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from notifier.models import DeadLetter, DeliveryEvent, Lease, Pending
from notifier.runtime.pools import CONTROL
from notifier.sending import recorder
from notifier.sending.dispatch import Dispatch
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign, once_each, people, received
from tests.harness.waiting import wait_until

COPY = "{% if is_resend %}Copy{% else %}First{% endif %}"


def lapse(workers):
    assert Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    workers.tick()
    assert not Lease.objects.exists()


@pytest.fixture
def run_frozen(workers, sandbox, monkeypatch):
    """Runs a queue's next task, and returns the answers that its worker has yet to record."""

    def run(queue, calls):
        unrecorded, own = [], recorder.get()
        with monkeypatch.context() as frozen:
            frozen.setattr(own, "record", lambda *answer: unrecorded.append(answer))
            frozen.setattr(own, "watch", lambda batch: None)
            while not unrecorded and workers.run_one(queue):
                time.sleep(0.05)
            wait_until(lambda: len(unrecorded) == calls)
        return unrecorded

    return run


def thaw(unrecorded):
    for attempt, outcome in unrecorded:
        recorder.get().record(attempt, outcome)
    recorder.get().watch(unrecorded[0][0].target.batch)
    assert recorder.get().flush(30)


def test_a_call_in_doubt_is_sent_again_as_a_copy(api, workers, sandbox, run_frozen):
    notification = api.notify(api.user(), api.define(body=COPY, retrySeconds=0.01))
    run_frozen("transactional.push", calls=1)
    lapse(workers)

    assert outcomes(api.notification(notification)) == [("push", "pending", "worker_lost")]
    assert workers.finish(api, notification)["deliveries"][0]["attempts"] == 2
    assert [message["body"] for message in sandbox.messages()] == ["First", "Copy"]


def test_a_held_type_is_not_sent_again(api, workers, sandbox, run_frozen):
    notification = api.notify(api.user(), api.define(onUnknown="hold"))
    run_frozen("transactional.push", calls=1)
    lapse(workers)

    assert outcomes(workers.finish(api, notification)) == [("push", "unknown", "worker_lost")]
    assert (len(sandbox.messages()), DeadLetter.objects.count()) == (1, 1)


@pytest.mark.parametrize("policy", ["hold", "resend"])
def test_a_late_acceptance_ends_the_doubt(api, workers, sandbox, run_frozen, policy):
    notification = api.notify(api.user(), api.define(onUnknown=policy, retrySeconds=600))
    unrecorded = run_frozen("transactional.push", calls=1)
    lapse(workers)
    thaw(unrecorded)

    assert outcomes(workers.finish(api, notification)) == [("push", "sent", None)]
    assert (len(sandbox.messages()), DeadLetter.objects.count()) == (1, 0)


def test_a_late_error_changes_nothing(api, workers, sandbox, run_frozen):
    sandbox.switch("fcm", fault="error", faultCalls=1)
    notification = api.notify(api.user(), api.define(onUnknown="hold"))
    unrecorded = run_frozen("transactional.push", calls=1)
    lapse(workers)
    thaw(unrecorded)

    assert outcomes(workers.finish(api, notification)) == [("push", "unknown", "worker_lost")]
    assert (DeliveryEvent.objects.count(), Pending.objects.count()) == (1, 0)


def test_a_retry_in_doubt_uses_one_attempt_and_leaves_one_row(api, workers, sandbox, run_frozen):
    sandbox.switch("fcm", fault="error")
    notification = api.notify(api.user(), api.define(maxAttempts=3, retrySeconds=600))
    workers.step()
    workers.skip_waits()
    workers.tick()
    run_frozen("transactional.push", calls=1)
    lapse(workers)

    assert Pending.objects.get().due_at > timezone.now()
    workers.skip_waits()
    ended = workers.finish(api, notification)
    assert outcomes(ended) == [("push", "unknown", "retries_exhausted")]
    assert sandbox.stats("fcm")["calls"] == ended["deliveries"][0]["attempts"] == 3


@pytest.mark.parametrize("in_campaign", [False, True])
def test_a_worker_that_has_lost_its_lease_claims_nothing(
    api, workers, sandbox, monkeypatch, in_campaign
):
    [person], run = people(api, 1), Dispatch.run

    def lapse_first(*arguments):
        monkeypatch.undo()
        lapse(workers)
        run(*arguments)
        assert sandbox.stats("fcm")["calls"] == 0

    monkeypatch.setattr(Dispatch, "run", lapse_first)
    if in_campaign:
        Campaign(api, [person]).start().reaches("finished", workers)
    else:
        workers.finish(api, api.notify({"userId": person}, api.define()))

    assert Dispatch.run is run
    assert received(sandbox) == once_each([person])


@pytest.mark.parametrize(
    ("policy", "ending", "each"), [("resend", "sent", 2), ("hold", "unknown", 1)]
)
def test_a_chunk_in_doubt_follows_its_types_policy(
    api, workers, sandbox, run_frozen, policy, ending, each
):
    shoppers = people(api, 5)
    type = api.define(priority="bulk", onUnknown=policy, retrySeconds=0.01)
    campaign = Campaign(api, shoppers, type=type).start()
    workers.step([CONTROL])
    run_frozen("bulk.push", calls=5)
    lapse(workers)
    campaign.reaches("finished", workers)

    assert campaign.counts == {"audience": 5, ending: 5}
    assert received(sandbox) == Counter(shoppers * each)


def test_a_chunks_late_acceptances_end_the_doubt(api, workers, sandbox, run_frozen):
    crowd = people(api, 3)
    campaign = Campaign(api, crowd).start()
    workers.step([CONTROL])
    unrecorded = run_frozen("bulk.push", calls=3)
    lapse(workers)
    thaw(unrecorded)

    campaign.reaches("finished", workers)
    assert campaign.counts == {"audience": 3, "sent": 3}
    assert received(sandbox) == once_each(crowd)
