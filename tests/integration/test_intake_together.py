from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import DataError, connection, transaction

from notifier.delivery_keys import public_id
from notifier.models import Notification, Recipient
from notifier.notifications import coalescing
from notifier.notifications.plans import Request
from tests.factories import CallerFactory
from tests.harness.waiting import wait_until


@pytest.fixture
def ask(api):
    caller = CallerFactory()

    def accept(user, key, data):
        try:
            return coalescing.accept(caller, Request(user["userId"], "order_shipped", key, data))
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as threads:
        yield lambda user, key, **data: threads.submit(accept, user, key, data)


@contextmanager
def behind_a_blocked_request(api, ask):
    user = api.user()
    with transaction.atomic(), connection.cursor() as cursor:
        Recipient.objects.select_for_update().get(user_id=user["userId"])
        first = ask(user, "first", orderId=0)
        blocked = "SELECT FROM pg_locks WHERE NOT granted"
        wait_until(lambda: cursor.execute(blocked).rowcount)
        yield
    assert first.result().startswith("ntf_")


def lined_up():
    return sum(line.waiting.qsize() for line in coalescing._lines.values())


def test_requests_that_line_up_share_a_transaction_and_get_their_own_answers(api, ask, monkeypatch):
    monkeypatch.setattr(coalescing, "PATIENCE_SECONDS", 60)
    user = api.user()
    with behind_a_blocked_request(api, ask):
        good = [ask(user, key, orderId=key) for key in "abca"]
        bad = ask(user, "d")
        wait_until(lambda: lined_up() == 5)

    a, b, c, again = (each.result() for each in good)
    stored = {public_id(n.pk, n.recipient_id): n.data for n in Notification.objects.all()}
    assert [stored[id]["orderId"] for id in (a, b, c)] == list("abc")
    assert (again, bad.result().code) == (a, "missing_variable")
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*), count(DISTINCT xmin::text) FROM notifier_notification")
        assert cursor.fetchone() == (4, 2)


def test_an_error_meets_only_the_request_that_causes_it(api, ask, monkeypatch):
    monkeypatch.setattr(coalescing, "PATIENCE_SECONDS", 60)
    user = api.user()
    with behind_a_blocked_request(api, ask):
        good, bad = ask(user, "a", orderId=1), ask(user, "too long" * 50, orderId=2)
        wait_until(lambda: lined_up() == 2)

    assert good.result().startswith("ntf_")
    assert isinstance(bad.exception(), DataError)
    assert Notification.objects.count() == 2


def test_a_request_does_not_wait_for_one_that_is_blocked(api, ask):
    user = api.user()
    with behind_a_blocked_request(api, ask):
        assert ask(user, "a", orderId=1).result(timeout=30).startswith("ntf_")

    assert Notification.objects.count() == 2
