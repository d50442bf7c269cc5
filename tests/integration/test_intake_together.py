"""`POST /notifications` through the site's gateway, where requests share their statements."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.core.wsgi import get_wsgi_application
from django.db import connection, connections, transaction
from django.utils import timezone

from config.site import gateway, intake
from notifier.delivery_keys import public_id
from notifier.models import Notification, Recipient
from notifier.notifications import storing
from tests.harness.waiting import wait_until


@pytest.fixture
def site(monkeypatch):
    """A gateway on an event loop of its own."""
    pools = []

    def one_pool(*arguments):
        pools.append(ThreadPoolExecutor(*arguments))
        return pools[-1]

    for module in (gateway, intake):
        monkeypatch.setattr(module, "ThreadPoolExecutor", one_pool)
    site = gateway.Gateway(get_wsgi_application(), 2)
    site.loop, site._first = asyncio.new_event_loop(), False
    threading.Thread(target=site.loop.run_forever, daemon=True).start()
    yield site
    site.loop.call_soon_threadsafe(site.loop.stop)
    for pool in pools:
        everyone = threading.Barrier(pool._max_workers)
        closing = lambda _, everyone=everyone: (everyone.wait(), connections.close_all())  # noqa: E731
        list(pool.map(closing, range(pool._max_workers)))
        pool.shutdown()


@pytest.fixture
def post(api, site):
    """Starts a request, and returns a future of its status and its body."""

    async def call(path, body, key, host):
        raw, sent = body if isinstance(body, bytes) else json.dumps(body).encode(), []
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        headers |= {"content-length": str(len(raw)), "host": host}
        scope = {"method": "POST", "raw_path": path.encode(), "query_string": b"", "scheme": "http"}
        scope |= {"server": (host, 80), "client": ("127.0.0.1", 1), "http_version": "1.1"}
        scope |= {"type": "http", "path": path}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]

        async def receive():
            return {"type": "http.request", "body": raw, "more_body": False}

        async def send(message):
            sent.append(message)

        await site(scope, receive, send)
        return sent[0]["status"], json.loads(sent[1]["body"])

    def start(body, path="/notifications", key=api.key, host="testserver"):
        return asyncio.run_coroutine_threadsafe(call(path, body, key, host), site.loop)

    return start


def order(user, key, **data):
    return {"userId": user["userId"], "type": "order_shipped", "idempotencyKey": key, "data": data}


@contextmanager
def blocked(api, start, count=1):
    """Holds the lock of a person for whom `start` makes requests, until so many wait for it."""
    user = api.user()
    with transaction.atomic(), connection.cursor() as cursor:
        Recipient.objects.select_for_update().get(user_id=user["userId"])
        waiting = start(user)
        wait_until(
            lambda: cursor.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount >= count
        )
        yield
    assert {each.result(30)[0] for each in waiting} == {202}


def behind_one(api, post):
    return blocked(api, lambda user: [post(order(user, "first", orderId=0))])


def lined_up(site):
    return sum(map(len, list(site._intake._lines.values())))


def test_requests_that_line_up_share_a_transaction_and_get_their_own_answers(
    api, site, post, monkeypatch
):
    monkeypatch.setattr(intake, "PATIENCE_SECONDS", 60)
    user = api.user()
    with behind_one(api, post):
        good = [post(order(user, key, orderId=key)) for key in "abca"]
        bad = post(order(user, "d"))
        wait_until(lambda: lined_up(site) == 5)
        arrived_by = timezone.now()

    a, b, c, again = (each.result()[1]["notificationId"] for each in good)
    stored = {public_id(n.pk, n.recipient_id): n for n in Notification.objects.all()}
    assert [stored[id].data["orderId"] for id in (a, b, c)] == list("abc")
    assert (again, bad.result()[1]["code"]) == (a, "missing_variable")
    # The latency metric counts from here.
    assert stored[a].send_at < arrived_by < stored[a].created_at
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*), count(DISTINCT xmin::text) FROM notifier_notification")
        assert cursor.fetchone() == (4, 2)


def test_an_error_meets_only_the_request_that_causes_it(api, site, post, monkeypatch):
    monkeypatch.setattr(intake, "PATIENCE_SECONDS", 60)
    user, rows = api.user(), storing.pending_rows
    monkeypatch.setattr(
        storing, "pending_rows", lambda p: 1 / 0 if p.request.data["orderId"] == 2 else rows(p)
    )
    with behind_one(api, post):
        answers = post(order(user, "a", orderId=1)), post(order(user, "b", orderId=2))
        wait_until(lambda: lined_up(site) == 2)

    assert [answer.result()[0] for answer in answers] == [202, 500]
    assert Notification.objects.count() == 2


def test_a_request_does_not_wait_for_one_that_is_blocked(api, post):
    user = api.user()
    with behind_one(api, post):
        assert post(order(user, "a", orderId=1)).result(30)[0] == 202


def test_a_code_is_accepted_while_orders_and_batches_hold_all_their_threads(api, post, monkeypatch):
    monkeypatch.setattr(intake, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(intake, "_BATCH_SIZE", 1)
    user = api.user()
    assert post(order(user, "known", orderId=1)).result(30)[0] == 202

    def batch(user, key):
        return post({"notifications": [order(user, key, orderId=1)]}, "/notifications/batch")

    def flood(user):
        orders = [post(order(user, key, orderId=1)) for key in "abc"]
        return orders + [batch(user, key) for key in range(gateway.MAX_HEAVY_REQUESTS)]

    with blocked(api, flood, count=4):
        code = order(user, "code", code="123456") | {"type": "login_code"}
        assert post(code).result(30)[0] == 202
        status, problem = batch(user, "one more").result(30)
        assert (status, problem["code"]) == (429, "busy")


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"", b'{"type": {}}', b'{"type": "x", "userId": "\\u0000"}']
)
def test_errors_are_those_of_the_view(api, post, body):
    expected = api.request("POST", "/notifications", raw=body)

    assert post(body).result(30) == (expected.status_code, expected.json())


def test_the_key_and_the_host_are_checked(api, post):
    body = order(api.user(), "a", orderId=1)

    assert post(body, key="nk_wrong").result(30)[1]["code"] == "unauthenticated"
    assert post(body, host="other.example").result(30)[1]["code"] == "bad_request"
    assert not Notification.objects.exists()


@pytest.mark.parametrize("item", ["[[]]", "0"])
def test_a_body_of_too_many_values_is_refused_before_it_is_parsed(api, monkeypatch, item):
    body = '{"userIds": [' + f"{item}," * 1_600_000 + "0]}"
    monkeypatch.setattr("notifier.api.bodies.json", None)

    assert api.request("PUT", "/lists/x", raw=body).status_code == 413


def test_one_notification_may_hold_far_fewer_values_than_a_list(api):
    body = {"userId": "u", "type": "order_shipped", "data": dict.fromkeys(range(200_000), 0)}
    answer = api.request("POST", "/notifications", body)
    assert (answer.status_code, "100,000 values" in answer.json()["detail"]) == (413, True)


def test_a_file_of_too_many_empty_lines_is_refused(api):
    answer = api.request(
        "POST", "/users/import", raw="userId\n" + "\n" * 4_000_000, content_type="text/csv"
    )

    assert (answer.status_code, answer.json()["code"]) == (413, "too_many_rows")
