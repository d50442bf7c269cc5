"""Types that users' events schedule, restart and stop."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from notifier import cleanup
from notifier.api import type_files
from notifier.codes import TriggerState
from notifier.models import (
    EventName,
    FirstSend,
    Notification,
    NotificationType,
    Pending,
    TriggeredMessage,
    UserEvent,
)
from notifier.notifications.triggers import outcomes, stopping
from notifier.sending import dispatch
from notifier.sql import Statements
from notifier.templating import trigger_changes
from notifier.tracking import event_names, user_events
from tests.harness.triggers import (
    HOUR,
    event,
    fall_due,
    history,
    report,
    report_all,
    retrigger,
    triggered,
)
from tests.integration.test_retention import age

WAITING, SENT, PAID = ("pending", None), ("sent", None), ("cancelled", "paid")


@pytest.fixture
def user(api):
    return api.crowd(1)[0]


@pytest.fixture
def send_due(workers, sandbox):
    """Sends all that waits, and returns the text of everything that has ever arrived."""

    def send():
        fall_due()
        workers.step()
        return [message["body"] for message in sandbox.messages()]

    return send


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


def counts(key):
    pk = NotificationType.objects.get(key=key).pk
    return dict(outcomes.counts([pk])[pk])


def at_the_claim(monkeypatch, act, *, before):
    """Acts once, right before or after a worker's claim."""
    claim = dispatch.claim

    def claim_and_act(*arguments):
        monkeypatch.setattr(dispatch, "claim", claim)
        if before:
            act()
        claimed = claim(*arguments)
        if not before:
            act()
        return claimed

    monkeypatch.setattr(dispatch, "claim", claim_and_act)


def test_a_repeat_restarts_the_clock_of_one_message(api, user, workers, send_due):
    key, first, second = triggered(api), ago(600), ago(60)
    report(api, user, "started", first, n=1)
    [line] = api.get(f"/users/{user}/notifications")
    report(api, user, "started", second, n=2)
    report(api, user, "started", ago(300), n=3)
    workers.step()

    waiting = api.notification(line["notificationId"])
    due_at = datetime.fromisoformat(waiting["deliveries"][0]["dueAt"])
    assert (waiting["event"], due_at) == ("started", second + timedelta(hours=1))
    assert (history(api, user), counts(key)) == ([WAITING], {TriggerState.WAITING: 1})
    assert send_due() == ["Order 2"]

    report(api, user, "started", second, n=2)
    assert send_due() == ["Order 2"]
    report(api, user, "started", n=4)
    assert (send_due(), counts(key)) == (["Order 2", "Order 4"], {TriggerState.SENT: 2})


def test_an_unless_event_ends_only_its_own_types_and_needs_no_worker(api, user, send_due):
    key = triggered(api, ["push", "email"])
    triggered(api, body="Tips", trigger={"unless": []})
    report(api, user, "started", n=1)

    report(api, user, "paid")

    assert history(api, user) == [PAID, PAID, WAITING]
    assert (Pending.objects.count(), counts(key)) == (1, {TriggerState.STOPPED: 1})
    assert send_due() == ["Tips"]


def test_only_an_unless_event_that_is_earlier_in_both_ways_lets_it_go(api):
    triggered(api)
    early, late = ago(20), ago(10)
    stories = [
        ([("started", late), ("paid", early)], PAID),
        ([("paid", late), ("started", early)], PAID),
        ([("paid", late), ("started", late)], PAID),
        ([("paid", early), ("started", late)], WAITING),
        ([("paid", early), ("started", late), ("paid", early)], WAITING),
    ]

    for user, (reports, ending) in zip(api.crowd(len(stories)), stories, strict=True):
        for name, at in reports:
            report(api, user, name, at)
        assert history(api, user) == [ending], reports


@pytest.mark.parametrize(
    ("name", "before", "once", "ending", "arrived"),
    [
        ("paid", True, False, [PAID], []),
        ("started", True, False, [("cancelled", "repeated"), SENT], ["Order 2"]),
        ("started", False, False, [SENT, SENT], ["Order 1", "Order 2"]),
        ("paid", False, False, [SENT], ["Order 1"]),
        ("started", False, True, [SENT], ["Order 1"]),
    ],
)
def test_an_event_races_the_claim(
    api, user, send_due, monkeypatch, name, before, once, ending, arrived
):
    triggered(api, trigger={"once": once})
    report(api, user, "started", n=1)
    at_the_claim(monkeypatch, lambda: report(api, user, name, n=2), before=before)

    send_due()

    assert (send_due(), history(api, user)) == (arrived, ending)


def test_batches_that_race_each_other_leave_nobody_waiting(api):
    key, users, start, end = triggered(api), api.crowd(100), ago(20), ago(10)
    batches = [
        [user_events.Report(user, name, at) for user in users[::step]]
        for name, at in (("started", start), ("paid", end))
        for step in (1, -1)
    ]

    def send(batch):
        try:
            return user_events.report(batch)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(batches)) as threads:
        assert not any(map(any, threads.map(send, batches)))

    assert (counts(key), UserEvent.objects.count()) == ({TriggerState.STOPPED: 100}, 200)
    assert not Pending.objects.exists()


def test_a_crash_stores_neither_the_event_nor_its_message(api, user, monkeypatch):
    triggered(api)
    same = [user_events.Report(user, "started", ago(1))]
    with monkeypatch.context() as patch:
        patch.setattr(stopping, "stop_outdated", lambda ids: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            user_events.report(same)
    assert (UserEvent.objects.count(), history(api, user)) == (0, [])

    user_events.report(same)

    assert history(api, user) == [WAITING]


def test_without_a_delay_each_event_sends_its_own_message(api, user, workers, sandbox):
    triggered(api, priority="transactional", trigger={"afterSeconds": 0})
    orders = [event(user, "started", ago(n), n=n) for n in (1, 2, 3)]

    report_all(api, [*orders[:2], orders[0]])
    report_all(api, orders)
    assert workers.run_one("transactional.push")

    assert sorted(m["body"] for m in sandbox.messages()) == ["Order 1", "Order 2", "Order 3"]


def test_a_late_report_counts_from_its_time_and_may_have_expired(api, workers, sandbox):
    key, users = triggered(api, ttlSeconds=HOUR), api.crowd(3)

    for user, hours in zip(users, [0.5, 1.5, 2.5], strict=True):
        report(api, user, "started", ago(hours * HOUR), n=hours)
    workers.step()

    assert [history(api, user) for user in users] == [[WAITING], [SENT], [("expired", None)]]
    assert [message["body"] for message in sandbox.messages()] == ["Order 1.5"]
    assert counts(key)[TriggerState.SKIPPED] == 1


def test_once_is_spent_by_a_send_and_outlives_the_history(api, user, send_due):
    key = triggered(api, trigger={"once": True})
    report_all(api, [event(user, "started", n=1), event(user, "paid")])
    report(api, user, "started", n=2)
    assert send_due() == ["Order 2"]
    age(100)
    UserEvent.objects.update(created_at=F("created_at") - timedelta(100))
    assert cleanup.run()
    assert (Notification.objects.count(), TriggeredMessage.objects.count()) == (0, 0)

    report(api, user, "started", n=3)

    assert send_due() == ["Order 2"]
    assert [first["type"] for first in api.get(f"/users/{user}")["firstSends"]] == [key]


def test_consent_the_cap_and_quiet_hours_apply(api, workers, send_due):
    key = triggered(api, cap={"count": 1, "perSeconds": HOUR})
    users = leaver, capped, asleep = api.crowd(3)
    hours = {"start": f"{ago(HOUR):%H:%M}", "end": f"{ago(-HOUR):%H:%M}"}
    api.call("PUT", f"/users/{asleep}", {"timezone": "UTC", "quietHours": hours})
    report_all(api, [event(user, "started", n=1) for user in users])
    api.prefer({"userId": leaver}, "marketing", "push", False)
    send_due()
    report_all(api, [event(user, "started", n=2) for user in (capped, asleep)])

    assert send_due() == ["Order 1"]
    reasons = [[line["reason"] for line in api.get(f"/users/{u}/notifications")] for u in users]
    assert reasons == [["opted_out"], ["frequency_cap", None], ["quiet_hours"]]
    assert counts(key) == {TriggerState.SKIPPED: 2, TriggerState.SENT: 1, TriggerState.WAITING: 1}


def test_an_unless_event_stops_a_retry(api, user, workers, sandbox, send_due):
    triggered(api)
    sandbox.switch("fcm", fault="error")
    report(api, user, "started", n=1)
    send_due()
    sandbox.reset()

    report(api, user, "paid")

    assert (send_due(), history(api, user)) == ([], [PAID])
    assert TriggeredMessage.objects.get().state == TriggerState.STOPPED


def test_data_that_does_not_fit_is_recorded_and_fails_only_its_message(api, user, send_due):
    key = triggered(api)
    triggered(api, body="Hello")

    report(api, user, "started", m=1)

    assert api.get(f"/users/{user}")["events"][0]["data"] == {"m": 1}
    assert (send_due(), counts(key)) == (["Hello"], {TriggerState.FAILED: 1})
    assert api.get(f"/users/{user}/notifications")[1]["reason"] == "template_error"


@pytest.mark.parametrize("change", [{}, {"event": "other"}])
def test_taking_the_event_away_stops_those_who_wait(api, workers, send_due, monkeypatch, change):
    key, users = triggered(api), api.crowd(3)
    report_all(api, [event(user, "started", n=1) for user in users])
    monkeypatch.setattr(stopping, "_AT_A_TIME", 2)
    before = api.get(f"/types/{key}")

    retrigger(api, key, **change)
    api.call("PUT", f"/types/{key}", before)

    assert counts(key) == {TriggerState.STOPPED: 3}
    workers.tick()
    assert Pending.objects.count() == 1
    assert send_due() == []
    assert [history(api, user) for user in users] == 3 * [[("cancelled", "trigger_changed")]]


def test_the_claim_refuses_a_message_whose_trigger_has_just_gone(api, user, send_due, monkeypatch):
    key = triggered(api)
    report(api, user, "started", n=1)
    at_the_claim(monkeypatch, lambda: retrigger(api, key), before=True)

    assert (send_due(), counts(key)) == ([], {TriggerState.STOPPED: 1})


def test_other_changes_keep_the_times_and_a_new_unless_looks_back(api, send_due):
    key, (left, stayed) = triggered(api), api.crowd(2)
    report_all(api, [event(left, "started", n=1), event(stayed, "started", n=2)])
    report(api, left, "left")
    times = set(Pending.objects.values_list("due_at"))

    retrigger(api, key, afterSeconds=5, unless=["left"])
    report(api, stayed, "paid")

    assert set(Pending.objects.values_list("due_at")) == times
    assert (send_due(), history(api, left)) == (["Order 2"], [("cancelled", "left")])


def test_erasure_takes_all_that_triggers_hold(api, send_due):
    _, (user, other) = triggered(api), api.crowd(2)
    report_all(api, [event(user, "started", n=1), event(other, "started", n=2)])
    send_due()
    report(api, user, "started", n=3)

    api.call("DELETE", f"/users/{user}")

    tables = (UserEvent, TriggeredMessage, FirstSend, Pending)
    assert [table.objects.count() for table in tables] == [1, 1, 1, 0]


def test_a_batch_answers_each_event_in_order(api, user, monkeypatch):
    monkeypatch.setattr(user_events, "MOST_A_DAY", 2)
    once = event(user, "a", ago(1))
    asked = [
        (once, None),
        (event("nobody", "a"), "unknown_user"),
        (event(user, "a", ago(-HOUR)), "invalid"),
        (event(user, "a", text=70_000 * "x"), "invalid"),
        (event(user, "a", text="\0"), "invalid"),
        (once | {"data": []}, "invalid"),
        ({"name": "a"}, "required"),
        (7, "invalid"),
        (event(user, "b"), None),
        (event(user, "c"), "limit_reached"),
        (once, None),
    ]

    assert report_all(api, [each for each, _ in asked]) == [code for _, code in asked]
    assert [each["name"] for each in api.get(f"/users/{user}")["events"]] == ["b", "a"]
    assert report_all(api, []) == []
    assert api.request("POST", "/events/batch", {"events": 1001 * [once]}).status_code == 422


def test_a_batch_takes_as_many_statements_for_many_people_as_for_few(api, monkeypatch):
    triggered(api, trigger={"once": True})
    executed, run = [], Statements._executed
    monkeypatch.setattr(Statements, "_executed", lambda *a: executed.append(a[1]) or run(*a))

    def statements(size):
        new, moved, stopped = (api.crowd(size) for _ in range(3))
        report_all(api, [event(user, "started") for user in moved + stopped])
        report(api, new[0], "paid")
        executed.clear()
        batch = [user_events.Report(user, "started") for user in new + moved]
        with CaptureQueriesContext(connection) as queries:
            user_events.report(batch + [user_events.Report(user, "paid") for user in stopped])
        return list(executed), sum("DISCARD" not in query["sql"] for query in queries)

    assert statements(30) == statements(1)


def test_names_are_limited_but_never_those_of_a_trigger(api, user, monkeypatch):
    monkeypatch.setattr(event_names, "MAX_NAMES", 2)
    triggered(api)

    codes = report_all(api, [event(user, name) for name in ("a", "b", "c", "paid", "a")])

    assert codes == [None, None, "too_many_event_names", None, None]
    refusal = api.request("POST", f"/users/{user}/events", {"name": "c"})
    assert (refusal.status_code, refusal.json()["field"]) == (422, "name")
    EventName.objects.update(last_seen=F("last_seen") - timedelta(32))
    report(api, user, "a")
    assert cleanup.run()
    assert report_all(api, [event(user, name) for name in "cd"]) == [None, "too_many_event_names"]


def test_a_trigger_that_cannot_work_is_refused(api, monkeypatch):
    monkeypatch.setattr(trigger_changes, "MAX_FOR_AN_EVENT", 1)
    key = triggered(api)
    type, rule = api.get(f"/types/{key}"), {"event": "other"}
    mistakes = [
        ({"trigger": {}}, "trigger.event"),
        ({"trigger": rule | {"afterSeconds": -1}}, "trigger.afterSeconds"),
        ({"trigger": rule | {"unless": ["other"]}}, "trigger.unless"),
        ({"trigger": rule | {"unless": list(map(str, range(21)))}}, "trigger.unless"),
        ({"trigger": {"event": "started"}}, "trigger.event"),
        ({"priority": "critical"}, "trigger"),
        ({"secret": True}, "trigger"),
        ({"digest": {"windowSeconds": 5}}, "trigger"),
        ({"limits": [{"per": "address", "count": 1, "perSeconds": 1}]}, "trigger"),
        ({"templates": {}}, "trigger"),
    ]

    for mistake, field in mistakes:
        refusal = api.request("PUT", "/types/new", type | {"trigger": rule} | mistake)
        assert (refusal.status_code, refusal.json()["field"]) == (422, field), mistake
    reminder = api.get("/types/lineup_reminder") | {"trigger": rule}
    assert api.request("PUT", "/types/lineup_reminder", reminder).json()["field"] == "trigger"
    stored = api.call("PUT", f"/types/{key}", type | {"trigger": {"event": "started"}})
    assert stored["trigger"] == {"event": "started", "afterSeconds": 0, "unless": [], "once": False}


def test_a_type_file_carries_the_trigger(api, user, tmp_path):
    key = triggered(api)
    report(api, user, "started")
    type_files.export(tmp_path)
    file = tmp_path / "types" / f"{key}.yaml"
    for other in {*tmp_path.glob("*/*")} - {file}:
        other.unlink()
    file.write_text(file.read_text().replace("once: false", "once: true"))

    assert "+  once: true\n" in type_files.apply(tmp_path, author="git")
    assert counts(key) == {TriggerState.WAITING: 1}


def test_a_campaign_cannot_take_a_triggered_type(api):
    key = triggered(api, priority="bulk")
    templates = {"en": {"push": {"title": "Hi", "body": "Hello"}}}
    draft = {"name": "N", "channel": "push", "audience": {"all": True}, "templates": templates}

    answer = api.request("POST", "/campaigns", draft | {"type": key})

    assert (answer.status_code, "would double it" in answer.json()["detail"]) == (422, True)
