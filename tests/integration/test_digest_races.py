"""Events that arrive, or are cancelled, at the same moment as something else."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connection, transaction

from notifier.models import Digest, Notification, Pending
from notifier.notifications.digests import contents
from tests.harness.digests import digest_of, gathering, stored
from tests.harness.waiting import wait_until


def alone(act):
    try:
        return act()
    finally:
        connection.close()


def is_someone_waiting():
    with connection.cursor() as cursor:
        cursor.execute("SELECT FROM pg_locks WHERE NOT granted")
        return cursor.rowcount


@contextmanager
def overtaking(act):
    """Does the block in a transaction, which commits only once `act` is waiting for it."""
    results = []
    with ThreadPoolExecutor() as threads:
        with transaction.atomic():
            yield results
            waiting = threads.submit(alone, act)
            wait_until(is_someone_waiting)
        results.append(waiting.result())


@pytest.fixture
def event(api):
    """Sends one more event for the same person and type."""
    user, type = api.user(), gathering(api)

    def event(name):
        return api.notify(user, type, {"name": name})

    event.user = user
    return event


def close(api, event_id):
    contents.close_or_refresh(stored(digest_of(api, event_id)))


def texts(workers, sandbox):
    workers.skip_waits()
    workers.step()
    return sorted(message["body"].strip() for message in sandbox.messages())


def test_twelve_raced_events_make_one_push(api, workers, sandbox, event):
    with ThreadPoolExecutor(12) as threads:
        list(threads.map(lambda name: alone(lambda: event(name)), "abcdefghijkl"))

    [text] = texts(workers, sandbox)
    assert sorted(text.split()) == ["12:", *"abcdefghijkl"]


def test_a_closing_waits_for_an_event_that_is_joining(api, workers, sandbox, event):
    first = event("a")
    with overtaking(lambda: close(api, first)):
        event("b")

    assert texts(workers, sandbox) == ["2: a b"]


def test_an_event_that_meets_the_closing_opens_the_next_digest(api, workers, sandbox, event):
    first = event("a")
    with overtaking(lambda: event("b")):
        close(api, first)

    assert texts(workers, sandbox) == ["1: a", "1: b"]


def test_an_event_does_not_join_a_digest_that_a_cancel_is_emptying(api, workers, sandbox, event):
    first = event("a")
    with overtaking(lambda: event("b")):
        api.call("DELETE", f"/notifications/{first}")

    assert texts(workers, sandbox) == ["1: b"]


@pytest.mark.parametrize(
    ("lease", "status", "text"), [(None, "cancelled", "1: b"), (1, "pending", "2: a b")]
)
def test_a_cancel_that_meets_the_closing_tells_the_truth(
    api, workers, sandbox, event, lease, status, text
):
    first, _ = event("a"), event("b")
    with overtaking(lambda: api.call("DELETE", f"/notifications/{first}")) as answers:
        Pending.objects.update(lease_id=lease)
        close(api, first)
    Pending.objects.update(lease_id=None)

    assert answers[0]["status"] == status
    assert texts(workers, sandbox) == [text]


def test_an_event_that_meets_an_erasure_is_refused_and_opens_nothing(api, event):
    body = {"userId": event.user["userId"], "idempotencyKey": "1", "data": {"name": "b"}}
    body["type"] = api.notification(event("a"))["type"]
    with overtaking(lambda: api.request("POST", "/notifications", body)) as answers:
        api.call("DELETE", f"/users/{event.user['userId']}")

    assert answers[0].json()["code"] == "unknown_user"
    assert not any(model.objects.exists() for model in (Notification, Digest, Pending))
