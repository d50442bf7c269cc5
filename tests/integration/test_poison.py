"""Whatever is wrong with one message ends that message, and its batch goes on."""

import asyncio
from datetime import timedelta

import pytest
from django.db import DataError, OperationalError, connection
from django.utils import timezone

from notifier import accounts
from notifier.models import Chunk, DeliveryEvent, Lease, Recipient
from notifier.notifications.compose import Composer
from notifier.providers.base import Outcome, Result
from notifier.runtime.pools import CONTROL
from notifier.sending import drain, recorder, recovery, watchdog
from notifier.sending import outcomes as storing
from notifier.sending.prepare import Preparation
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign, once_each, people, received

SENT = [("push", "sent", None)]
BROKEN = [("push", "failed", "internal_error")]


class Crash(BaseException):
    """Nothing catches it, so it leaves what a dead process leaves."""


@pytest.fixture
def crowd(api, sandbox):
    return people(api, 11)


@pytest.fixture
def send(api, workers, crowd):
    """Sends to the crowd in one batch, and returns what became of the one in its middle."""

    def send(run=None, **policy):
        type = api.define(**policy)
        ids = [api.notify({"userId": person}, type) for person in crowd]
        if run:
            run()
        ended = [outcomes(workers.finish(api, id)) for id in ids]
        assert ended[:5] + ended[6:] == [SENT] * 10
        return ended[5]

    return send


@pytest.fixture
def adapter(crowd, monkeypatch):
    """Has the adapter do something else for the one in the middle."""

    def replace(instead):
        # Previews name a locale, and are left alone.
        provider = accounts.named("android").settings.provider
        send = provider.send
        monkeypatch.setattr(
            provider, "send", lambda m: instead() if m.address == crowd[5] else send(m)
        )
        return provider

    return replace


@pytest.fixture
def composer(crowd, monkeypatch):
    def replace(instead):
        compose = Composer.compose
        monkeypatch.setattr(
            Composer,
            "compose",
            lambda own, person, *more, **named: (
                instead if person.value == crowd[5] and not named else compose
            )(own, person, *more, **named),
        )

    return replace


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(watchdog, "SECONDS_TO_INTERRUPT", 2)


def others_once(crowd):
    return once_each(crowd[:5] + crowd[6:])


def forever(*_):
    while True:
        try:
            sum(range(100))
        except Exception:
            continue


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (Outcome(Result.ACCEPTED, message_id=123), "sent"),
        (Outcome(Result.ACCEPTED, None, {"id": "\0"}), "sent"),
        (Outcome(Result.REJECTED, {"error": 1}), "failed"),
        (Outcome("retry", retry_after=float("nan")), "failed"),
        (Outcome(Result.DEAD_ADDRESS, since="yesterday"), "failed"),
        (Outcome("maybe"), "unknown"),
        (None, "unknown"),
    ],
)
def test_an_odd_answer_spoils_no_other(send, adapter, sandbox, crowd, answer, status):
    async def answering():
        return answer

    adapter(answering)

    assert send(maxAttempts=1)[0][1] == status
    assert received(sandbox) == others_once(crowd)


def test_an_outcome_that_cannot_be_stored_loses_only_its_details(send, adapter, monkeypatch):
    async def answering():
        return Outcome(Result.REJECTED, "indigestible")

    def choke(decided, write=storing._write_events):
        if any(outcome.detail == "indigestible" for _, outcome, _ in decided):
            raise DataError
        write(decided)

    adapter(answering)
    monkeypatch.setattr(storing, "_write_events", choke)

    assert send() == [("push", "failed", "rejected")]


@pytest.mark.parametrize("how", ["waits", "loops"])
def test_a_call_that_never_ends_is_cut_off_once(send, adapter, monkeypatch, impatient, how):
    calls = []

    async def never():
        calls.append(how)
        await asyncio.Event().wait() if how == "waits" else forever()

    monkeypatch.setattr(adapter(never), "longest_call_seconds", 3)

    assert send() == [("push", "unknown", "no_answer")]
    assert (len(calls), DeliveryEvent.objects.get().detail) == (
        1,
        "The adapter never finished its call",
    )


def test_a_bad_row_fails_alone(send, sandbox, crowd, settings):
    Recipient.objects.filter(user_id=crowd[5]).update(
        timezone="Mars/Olympus", quiet_start="01:00", quiet_end="02:00"
    )

    assert send(priority="bulk") == BROKEN
    assert DeliveryEvent.objects.get().detail == "ZoneInfoNotFoundError was raised."


def test_an_endless_loop_while_preparing_fails_alone(send, composer, impatient):
    composer(forever)

    assert send() == BROKEN


def test_a_value_that_the_claim_cannot_store_fails_alone(send, composer, crowd, sandbox):
    compose = Composer.compose
    composer(lambda *arguments: (*compose(*arguments)[:2], "\0"))

    assert send() == BROKEN
    assert received(sandbox) == others_once(crowd)


def test_the_databases_trouble_is_not_held_against_a_message(api, workers, composer, crowd):
    def away(*_):
        raise OperationalError

    composer(away)
    id = api.notify({"userId": crowd[5]}, api.define())
    with pytest.raises(OperationalError):
        workers.step()

    assert outcomes(api.notification(id)) == [("push", "pending", None)]


def crash(*_):
    raise Crash


def crash_until_blamed(workers, queue):
    """Returns how many workers it took."""
    for crashes in range(30):
        workers.skip_waits()
        Chunk.objects.update(not_before=timezone.now())
        try:
            workers.step([CONTROL, queue])
        except Crash:
            Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
            recovery.recover_lapsed_leases()
        else:
            return crashes
    raise AssertionError("Nobody was ever blamed")


def test_a_row_that_crashes_its_worker_is_found_and_failed(send, composer, workers, sandbox, crowd):
    composer(crash)
    crashes = []

    assert send(lambda: crashes.append(crash_until_blamed(workers, "transactional.push"))) == BROKEN
    assert crashes == [3]
    assert received(sandbox) == others_once(crowd)


@pytest.mark.parametrize(("everyone", "crashes", "sent"), [(False, 4, 10), (True, 12, 0)])
def test_a_chunk_gets_past_those_who_crash_its_worker(
    api, workers, sandbox, crowd, monkeypatch, everyone, crashes, sent
):
    campaign = Campaign(api, crowd).start()
    guilty, attempts = Recipient.objects.get(user_id=crowd[5]).pk, Preparation._attempts
    monkeypatch.setattr(
        Preparation,
        "_attempts",
        lambda own, target: (crash if everyone or target.recipient == guilty else attempts)(
            own, target
        ),
    )

    assert crash_until_blamed(workers, "bulk.push") == crashes
    assert campaign.reaches("finished", workers)["reasons"] == {"internal_error": 11 - sent}
    assert len(sandbox.messages()) == sent


def test_a_lease_that_cannot_be_recovered_holds_up_no_other(monkeypatch):
    past = timezone.now() - timedelta(seconds=1)
    bad, _ = (Lease.objects.create(expires_at=past).pk for _ in range(2))
    in_doubt = recovery._in_doubt
    monkeypatch.setattr(
        recovery,
        "_in_doubt",
        lambda lease, *more: 1 / 0 if lease == bad else in_doubt(lease, *more),
    )
    recovery.recover_lapsed_leases()

    assert Lease.objects.get(expires_at__gt=timezone.now()) == Lease.objects.get()


def test_outcomes_wait_out_a_session_that_has_turned_read_only(api, workers, sandbox, monkeypatch):
    store, demotions = storing.store, ["SET transaction_read_only = on"] * 4

    def on_a_standby(answers):
        if answers and demotions:
            connection.cursor().execute(demotions.pop())
        store(answers)

    monkeypatch.setattr(storing, "store", on_a_standby)

    assert outcomes(workers.finish(api, api.notify(api.user(), api.define()))) == SENT
    assert (demotions, len(sandbox.messages())) == ([], 1)


def test_runaways_give_their_worker_back_after_a_slice(api, workers, sandbox, monkeypatch):
    monkeypatch.setattr(drain, "SLICE_SECONDS", 0.1)
    body = (
        "{% set r = range(user.n|d(1)) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}a"
    )
    type = api.define(priority="critical", body=body)
    users = [api.user() for _ in range(3)]
    ids = [api.notify(user, type) for user in users]
    for n, user in enumerate(users, 100_000):
        api.call("PUT", f"/users/{user['userId']}", {"attributes": {"n": n}})

    drain.drain("critical.push")
    assert recorder.get().flush(10)
    assert [api.notification(id)["final"] for id in ids] == [True, False, False]
    failed = [("push", "failed", "template_error")]
    assert [outcomes(workers.finish(api, id)) for id in ids] == [failed] * 3


def test_a_person_who_could_not_be_prepared_is_reached_by_a_retry(
    api, workers, sandbox, crowd, composer, monkeypatch
):
    compose, campaign = Composer.compose, Campaign(api, crowd).start()
    composer(lambda *_: 1 / 0)
    assert campaign.reaches("finished", workers)["reasons"] == {"internal_error": 1}
    campaign.do("retry-failed")
    assert campaign.reaches("finished", workers)["reasons"] == {"internal_error": 1}

    monkeypatch.setattr(Composer, "compose", compose)
    campaign.do("retry-failed")
    campaign.reaches("finished", workers)

    assert campaign.counts == {"audience": 11, "sent": 11}
    assert received(sandbox) == once_each(crowd)
