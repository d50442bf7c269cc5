"""A caller's `traceparent`, from the request to the logs and the collector."""

import json
import secrets
import threading

import pytest

from notifier.models import Notification
from notifier.notifications.compose import Composer
from notifier.tracing import spans
from tests.harness import triggers
from tests.harness.api import Api, outcomes
from tests.harness.broadcasts import Broadcast, follow
from tests.harness.collector import spans_in
from tests.harness.providers import use_providers
from tests.harness.receiver import HANG, running_receiver
from tests.harness.site import running_site
from tests.harness.waiting import wait_until


class Traced(Api):
    """The same caller, within a trace of its own."""

    def __init__(self, api, flags="01"):
        self.trace_id = secrets.token_hex(16)
        self.parent = f"{self.trace_id}-{secrets.token_hex(8)}"
        self.traceparent = f"00-{self.parent}-{flags}"
        super().__init__(api.key, api.url, {"traceparent": self.traceparent})


@pytest.fixture
def collector(monkeypatch):
    with running_receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
        monkeypatch.setattr(spans, "FLUSH_SECONDS", 180)
        yield receiver
        spans.stop()


@pytest.fixture
def exported(collector):
    """Turns spans on. Calling it turns them off, and returns all that the collector got."""
    spans.start()
    return lambda: spans.stop() or spans_in(collector)


def logged(log, *names):
    lines = [line for line in map(json.loads, log().splitlines()) if names[0] in line]
    return [tuple(line.get(name) for name in names) for line in lines]


def request_for(user, type, key="1"):
    return {"userId": user["userId"], "type": type, "idempotencyKey": key}


def test_a_trace_follows_a_message_through_its_retry_and_its_fallback(
    api, workers, sandbox, log, collector, exported
):
    sandbox.switch("twilio", fault="unavailable")
    use_providers(sandbox, {"sms-backup": None})
    fallback = {"channel": "email", "afterSeconds": 600}
    type = api.define(["sms"], body="Code {{ code }}", maxAttempts=2, fallback=fallback)
    user, caller = api.user(), Traced(api)
    id = caller.notify(user, type, {"code": "s3cr3tc0de"})
    workers.finish(api, id)

    calls = [("sms", 1, "retry"), ("sms", 2, "retry"), ("email", 1, "accepted")]
    assert logged(log, "channel", "attempt", "outcome") == calls
    assert logged(log, "traceId", "notificationId") == [(caller.trace_id, id)] * 3

    request, *sends = found = exported()
    assert {(span.parent, span.service) for span in found} == {(caller.parent, "notifier")}
    assert request.name == "POST /notifications"
    assert request.pick("outcome", "type", "notification_id") == ("accepted", type, id)
    assert [span.pick("channel", "attempt", "outcome") for span in sends] == calls
    assert [(span.name, *span.pick("kind"), span.is_error) for span in sends] == [
        ("send sms", "send", True),
        ("send sms", "retry", True),
        ("send email", "fallback", False),
    ]
    assert all(span.started_ns < span.ended_ns for span in found)
    wire = b"".join(call.body for call in collector.calls).decode("latin-1")
    assert not [text for text in (user["userId"], user["phone"][1:], "s3cr3tc0de") if text in wire]


def test_neither_the_trace_nor_the_providers_words_pass_between_them(
    api, workers, sandbox, exported
):
    user, type, caller = api.user(), api.define(["sms"], maxAttempts=1), Traced(api)
    with running_receiver() as provider:
        provider.answer(503, {"message": f"No route to {user['phone']}"})
        use_providers(sandbox, {"sms-main": {"base_url": provider.url}, "sms-backup": None})
        id = caller.notify(user, type)
        workers.finish(api, id)

    [call] = provider.calls
    assert "traceparent" not in call.headers
    assert caller.trace_id not in str(call)
    assert exported()[1].attributes == {
        "notifier.notification_id": id,
        "notifier.type": type,
        "notifier.priority": "transactional",
        "notifier.channel": "sms",
        "notifier.account": "sms-main",
        "notifier.kind": "send",
        "notifier.attempt": 1,
        "notifier.outcome": "retry",
        "error.type": "retry",
    }


def test_only_a_sampled_trace_has_spans_and_only_a_valid_one_is_logged(api, workers, log, exported):
    user, type, unsampled = api.user(), api.define(), Traced(api, "00")
    for caller in (unsampled, Traced(api, "zz"), api):
        workers.finish(api, caller.notify(user, type))

    assert logged(log, "attempt", "traceId") == [(1, unsampled.trace_id), (1, None), (1, None)]
    assert exported() == []


def test_a_repeat_under_another_trace_is_a_repeat_and_keeps_the_first(api, workers, log):
    body, first = request_for(api.user(), api.define()), Traced(api)
    answers = [caller.call("POST", "/notifications", body) for caller in (first, Traced(api), api)]
    workers.finish(api, answers[0]["notificationId"])

    assert answers == answers[:1] * 3
    assert logged(log, "traceId") == [(first.trace_id,)]


def test_a_batch_has_one_span_and_each_of_its_calls_another(api, workers, exported):
    user, type, caller = api.user(), api.define(), Traced(api)
    items = [request_for(user, type, "1"), request_for(user, type, "2"), {}]
    results = caller.call("POST", "/notifications/batch", {"notifications": items})["results"]
    ids = [workers.finish(api, each["notificationId"])["notificationId"] for each in results[:2]]

    request, *sends = found = exported()
    assert {span.parent for span in found} == {caller.parent}
    assert request.name == "POST /notifications/batch"
    assert request.pick("items", "refused_items") == (3, 1)
    assert sorted(span.pick("notification_id")[0] for span in sends) == sorted(ids)


def test_a_refusal_has_a_span_with_its_code_alone_and_a_stranger_has_none(api, exported):
    body, caller = request_for(api.user(), "ana@example.com"), Traced(api)
    caller.request("POST", "/notifications", body)
    caller.request("POST", "/notifications", body | {"ana@example.com": 1})
    caller.request("POST", "/notifications", body, content_type="text/plain")
    Traced(Api("nk_wrong")).request("POST", "/notifications", body)

    found = exported()
    assert [(*span.pick("outcome", "reason"), span.is_error) for span in found] == [
        ("refused", reason, False)
        for reason in ("unknown_type", "unknown_field", "unsupported_media_type")
    ]
    assert "ana@" not in str(found)


def test_a_broadcast_has_one_span_however_many_people_get_it(api, workers, sandbox, exported):
    follow(api, "final", api.crowd(3))
    sandbox.switch("fcm", fault="unavailable", faultCalls=1)
    broadcast = Broadcast(caller := Traced(api))
    repeat = Traced(api, "00").call("POST", "/broadcasts", broadcast.request)
    workers.run_until(lambda: workers.skip_waits() or len(sandbox.messages()) == 3)

    [span] = exported()
    assert (span.name, span.parent) == ("POST /broadcasts", caller.parent)
    assert span.pick("broadcast_id") == (broadcast.id,) == (repeat["broadcastId"],)
    assert Notification.objects.get().traceparent == caller.traceparent


def test_a_triggered_message_is_in_the_trace_of_the_event_that_last_set_its_clock(
    api, workers, exported
):
    triggers.triggered(api, body="Hello")
    once, twice = api.crowd(2)
    first, second = Traced(api), Traced(api)
    triggers.report_all(first, [triggers.event(user, "started") for user in (once, twice)])
    triggers.report(second, twice, "started")
    triggers.fall_due()
    workers.run_until(lambda: not Notification.objects.filter(finished_at=None).exists())

    assert {(span.name, span.parent) for span in exported()} == {
        ("POST /events/batch", first.parent),
        ("send push", first.parent),
        ("POST /users/{userId}/events", second.parent),
        ("send push", second.parent),
    }


def test_an_error_in_preparing_a_message_is_logged_with_its_trace(api, workers, log, monkeypatch):
    id = (caller := Traced(api)).notify(api.user(), api.define())
    monkeypatch.setattr(Composer, "compose", lambda *_: 1 / 0)
    workers.finish(api, id)

    assert logged(log, "traceId", "message") == [(caller.trace_id, "Could not prepare a message")]


def test_a_collector_that_hangs_holds_up_neither_messages_nor_a_stop(
    api, workers, collector, monkeypatch
):
    collector.answer(HANG)
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "1")
    monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
    monkeypatch.setattr(spans, "FLUSH_SECONDS", 0.01)
    spans.start()
    user, type, caller = api.user(), api.define(), Traced(api)
    ids = [caller.notify(user, type) for _ in range(3)]
    wait_until(lambda: collector.calls)

    assert [outcomes(workers.finish(api, id)) for id in ids] == [[("push", "sent", None)]] * 3
    spans.stop()
    [flusher] = [thread for thread in threading.enumerate() if thread.name == "span-flusher"]
    assert len(collector.calls) == 1
    collector.released.set()
    flusher.join()


def test_the_sites_own_intake_keeps_each_requests_trace(api, collector):
    user, type = api.user(), api.define()
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_SERVICE_NAME": "notifier-staging",
        "OTEL_BSP_SCHEDULE_DELAY": "10",
    }
    with running_site(variables=variables) as site:
        accepted, refused = (Traced(Api(api.key, site.url)) for _ in range(2))
        id = accepted.notify(user, type)
        refused.request("POST", "/notifications", request_for({"userId": "nobody"}, type))
        wait_until(lambda: len(spans_in(collector)) >= 2)

    found = spans_in(collector)
    assert [(span.parent, *span.pick("notification_id", "reason")) for span in found] == [
        (accepted.parent, id, None),
        (refused.parent, None, "unknown_user"),
    ]
    assert {span.service for span in found} == {"notifier-staging"}
    assert Notification.objects.get().traceparent == accepted.traceparent
