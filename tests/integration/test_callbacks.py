from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.core.exceptions import ValidationError
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone
from standardwebhooks import Webhook

from notifier.callbacks import outbox, posting
from notifier.models import Caller, Notification
from notifier.models.callbacks import Callback
from notifier.notifications import history
from notifier.runtime import redis_client
from tests.factories import CallerFactory
from tests.harness.providers import twilio_calls
from tests.harness.receiver import DRIP_BODY, DRIP_HEAD, DROP, HANG, running_receiver
from tests.harness.waiting import wait_until


@pytest.fixture
def receiver(api):
    with running_receiver() as receiver:
        Caller.objects.update(callback_url=receiver.url + "/hook")
        yield receiver


@pytest.fixture
def send(api, workers):
    """Sends a text, and makes the first attempt at its callback."""

    def send():
        notification = workers.finish(api, api.notify(api.user(), api.define(["sms"])))
        workers.step()
        return notification

    return send


def verified(receiver):
    verifier = Webhook(Caller.objects.get().callback_secret)
    return [verifier.verify(call.body, call.headers) for call in receiver.calls]


def test_a_caller_hears_of_the_outcome_and_of_a_later_receipt(
    api, workers, sandbox, receiver, send
):
    sent = send()
    for _ in range(2):
        form = {"MessageSid": sandbox.messages()[0]["id"], "MessageStatus": "delivered"}
        twilio_calls(sandbox, form)
        workers.step()

    assert [(event["type"], event["data"]) for event in verified(receiver)] == [
        ("notification.final", sent),
        ("notification.updated", api.notification(sent["notificationId"])),
    ]
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 2
    assert not Callback.objects.exists()


def test_a_caller_without_a_url_is_owed_nothing(api, workers):
    api.notify(api.user(), api.define())
    workers.step(["transactional.push"])

    assert not Callback.objects.exists()


@pytest.mark.parametrize("failure", [500, 307, DROP, HANG, DRIP_HEAD, DRIP_BODY])
def test_a_failure_is_retried_under_the_same_id(workers, receiver, send, monkeypatch, failure):
    if failure in (HANG, DRIP_HEAD, DRIP_BODY):
        monkeypatch.setattr(posting, "TIMEOUT_SECONDS", 0.5)
    receiver.answer(failure, headers={"Location": "/elsewhere"})
    send()
    assert Caller.objects.get().callback_fault

    receiver.answer(204)
    Callback.objects.update(due_at=Now())
    workers.run_until(lambda: not Callback.objects.exists())
    assert {(call.path, call.headers["webhook-id"]) for call in receiver.calls} == {
        ("/hook", receiver.calls[0].headers["webhook-id"])
    }
    assert (len(verified(receiver)), Caller.objects.get().callback_fault) == (2, "")


def test_receivers_that_hang_hold_up_no_other(api, workers, monkeypatch):
    monkeypatch.setattr(posting, "TIMEOUT_SECONDS", 3600)
    workers.finish(api, api.notify(api.user(), api.define()))
    about = Notification.objects.values("recipient_id", notification_id=F("pk")).get()

    def owed_caller(url):
        caller = CallerFactory(callback_url=url)
        Callback.objects.create(caller=caller, kind="notification.final", **about)
        return caller.pk

    with ThreadPoolExecutor(61) as threads, running_receiver() as slow, running_receiver() as quick:
        slow.answer(HANG)
        hanging = [threads.submit(outbox.send_due, owed_caller(slow.url)) for _ in range(60)]
        wait_until(lambda: len(slow.calls) == 60)
        threads.submit(outbox.send_due, owed_caller(quick.url)).result(60)

        assert (len(quick.calls), [task for task in hanging if task.done()]) == (1, [])


def test_retries_heed_retry_after_and_end(workers, receiver, send):
    receiver.answer(429, headers={"Retry-After": "600"})
    send()
    assert (Callback.objects.get().due_at - timezone.now()).total_seconds() > 500

    while Callback.objects.update(due_at=Now()):
        workers.step()
    assert len(receiver.calls) == 1 + len(outbox.RETRY_SECONDS)


def test_a_callback_that_crashes_its_process_ends(workers, receiver, send, monkeypatch):
    crashes = []

    def crash(*_):
        crashes.append(1)
        raise SystemExit

    monkeypatch.setattr(posting, "post_all", crash)
    with pytest.raises(SystemExit):
        send()
    while len(crashes) < 20 and Callback.objects.update(due_at=Now()):
        with suppress(SystemExit):
            workers.step()

    assert len(crashes) == 1 + len(outbox.RETRY_SECONDS)


def test_a_callback_that_cannot_be_written_spoils_no_other(api, workers, receiver, monkeypatch):
    kind, get = api.define(), history.get
    bad, good = (api.notify(api.user(), kind) for _ in range(2))
    workers.step(["transactional.push"])
    monkeypatch.setattr(history, "get", lambda key: 1 / 0 if key == bad else get(key))
    workers.step()

    assert [call.json["data"]["notificationId"] for call in receiver.calls] == [good]
    assert Callback.objects.get().attempts == 1


def test_callers_under_way_share_a_bounded_number_of_calls(api, workers, receiver, monkeypatch):
    kind = api.define()
    for _ in range(5):
        api.notify(api.user(), kind)
    workers.step(["transactional.push"])
    monkeypatch.setattr(outbox, "_callers_under_way", set(range(-499, 0)))
    workers.tick()
    workers.run_one("housekeeping")
    assert len(receiver.calls) == 2

    workers.step()
    assert len(receiver.calls) == 5


def test_a_password_in_the_url_is_sent_as_basic_auth(receiver, send):
    Caller.objects.update(callback_url=receiver.url.replace("//", "//ann:p%40ss@"))
    send()

    assert receiver.calls[0].headers["authorization"] == "Basic YW5uOnBAc3M="


def test_what_has_been_owed_for_a_week_is_dropped(receiver, send):
    receiver.answer(500, headers={"Retry-After": "600"})
    send()
    Callback.objects.update(created_at=Now() - outbox.LONGEST_OWED)
    send()
    outbox.drop_stale()

    assert Callback.objects.count() == 1


def test_410_removes_the_url(receiver, send):
    receiver.answer(410)
    send()
    send()

    assert (len(receiver.calls), Caller.objects.get().callback_url) == (1, "")
    assert receiver.url in Caller.objects.get().callback_fault


def test_a_caller_has_one_task_and_emptying_redis_loses_no_callback(api, workers, receiver):
    api.notify(api.user(), api.define())
    for _ in range(3):
        workers.step(["transactional.push"])
    assert redis_client.client().llen("housekeeping") == 1

    redis_client.client().flushall()
    workers.step()
    assert len(receiver.calls) == 1


def test_nothing_is_said_about_someone_who_has_been_erased(api, workers, receiver):
    user = api.user()
    api.notify(user, api.define())
    workers.step(["transactional.push"])
    api.call("DELETE", f"/users/{user['userId']}")
    workers.step()

    assert (receiver.calls, Callback.objects.count()) == ([], 0)


@pytest.mark.parametrize("url", ["example.com", "ftp://example.com", "http://", "http://a:b/"])
def test_a_url_that_cannot_be_called_is_refused(url):
    Caller(name="a", callback_url="http://orders:8000/hook").full_clean()
    with pytest.raises(ValidationError):
        Caller(name="a", callback_url=url).full_clean()
