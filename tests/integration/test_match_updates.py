"""Whoever was told a start hears of a delay, a new time or a cancellation, once for each."""

import pytest

from notifier.models import Fanout, NotificationType
from tests.harness.matches import (
    ALERT,
    REMINDER,
    UPDATE,
    Match,
    let_time_pass,
    settle,
    settle_after_gathering,
)

HOUR = 3600


@pytest.fixture
def fan(api):
    return api.crowd(1)[0]


@pytest.fixture
def reminded(api, workers, sandbox, fan):
    match = Match(api, {fan: ["ax"]})
    match.start_in(1800)
    settle(workers, match)
    sandbox.reset()
    return match


def pushes(sandbox):
    return [(message["title"], message["body"]) for message in sandbox.messages()]


def test_rain_a_new_time_and_abandoned_are_each_told_once(api, workers, sandbox, reminded):
    let_time_pass(minutes=35)
    for change in (
        lambda: reminded.start_in(None),
        lambda: reminded.start_in(2.5 * HOUR + 20),
        lambda: api.call("PUT", reminded.path, {"cancelled": True}),
        lambda: reminded.start_in(HOUR + 20, cancelled=False),
    ):
        change()
        for _ in range(2):
            settle_after_gathering(workers, reminded)

    assert pushes(sandbox) == [
        (
            "North v South is delayed",
            "There is no new start time yet. We will tell you when there is.",
        ),
        (
            "North v South has a new start time",
            "It starts in 2 hours and 30 minutes, and teams lock then.",
        ),
        ("North v South is cancelled", "The match has been called off."),
        ("North v South is on again", "It starts in 60 minutes, and teams lock then."),
    ]
    assert {message["data"]["kind"] for message in sandbox.messages()} == {"update"}
    assert reminded.counts(UPDATE) == {"audience": 4, "sent": 4}


@pytest.mark.parametrize(("hours_after", "told"), [(1, 1), (26, 0)])
def test_a_match_abandoned_after_its_start_is_news_for_a_day(
    api, workers, sandbox, reminded, hours_after, told
):
    let_time_pass(hours=hours_after)
    api.call("PUT", reminded.path, {"cancelled": True})
    settle_after_gathering(workers, reminded)

    assert len(sandbox.messages()) == told


@pytest.mark.parametrize(
    ("minutes", "told"),
    [
        ([20, 20, 19], [20]),
        ([26], []),
        ([34], []),
        ([27, 24], [24]),
        ([90, 28], [90, 28]),
        ([-5], []),
    ],
)
def test_a_start_over_five_minutes_from_what_they_were_told_is_told(
    workers, sandbox, reminded, minutes, told
):
    for left in minutes:
        reminded.start_in(left * 60 + 20)
        settle_after_gathering(workers, reminded)

    assert [int(body.split()[3]) for _, body in pushes(sandbox)] == told
    assert ["earlier" in title for title, _ in pushes(sandbox)] == [left < 30 for left in told]
    assert reminded.counts() == {"audience": 1, "sent": 1}


def test_a_cancellation_that_is_undone_at_once_sends_nothing(api, workers, sandbox, reminded):
    for cancelled in (True, False):
        api.call("PUT", reminded.path, {"cancelled": cancelled})
        let_time_pass(seconds=5)
        settle(workers, reminded)
    settle_after_gathering(workers, reminded)

    assert sandbox.messages() == []


def test_a_move_and_an_absence_make_one_push(workers, sandbox, reminded, fan):
    reminded.start_in(900)
    let_time_pass(seconds=10)
    reminded.announce("bcd")
    for _ in range(2):
        let_time_pass(seconds=11)
        workers.step()
    settle(workers, reminded)

    assert reminded.heard(sandbox) == {
        fan: [
            (
                ALERT,
                "The start has been brought forward. North has named its lineup. a is not playing.",
            )
        ]
    }


@pytest.mark.parametrize("gets_reminders", [True, False])
def test_someone_who_was_only_alerted_hears_of_an_earlier_start_once(
    api, workers, sandbox, fan, gets_reminders
):
    choice = {"type": REMINDER, "channel": "push", "enabled": gets_reminders}
    api.call("PUT", f"/users/{fan}/preferences", choice)
    match = Match(api, {fan: ["ax"]})
    match.start_in(2 * HOUR)
    match.publish("a")
    settle(workers, match)
    match.start_in(900)
    settle_after_gathering(workers, match)

    assert match.heard(sandbox)[fan][1:] == [
        (REMINDER, "The start has been brought forward. x is not playing.")
        if gets_reminders
        else (UPDATE, "North v South starts earlier")
    ]


def test_one_category_covers_every_message_of_a_match(api, workers, sandbox, reminded, fan):
    choice = {"type": "matches", "channel": "push", "enabled": False}
    api.call("PUT", f"/users/{fan}/preferences", choice)
    reminded.publish("a")
    settle(workers, reminded)
    reminded.start_in(None)
    other = Match(api, {fan: ["a"]})
    other.start_in(1800)
    settle_after_gathering(workers, reminded, other)

    skipped = {"audience": 1, "skipped": 1}
    assert [other.counts(), reminded.counts(ALERT), reminded.counts(UPDATE)] == [skipped] * 3
    assert sandbox.messages() == []


def test_the_callers_usual_put_leaves_a_cancellation_and_the_settings(api, reminded):
    settings = {"cancelled": True, "followChanges": False, "data": {"a": 1}, "windowSeconds": 7}
    before = api.call("PUT", reminded.path, settings)

    after = api.call("PUT", reminded.path, {name: before[name] for name in ("name", "startsAt")})

    assert {name: after[name] for name in settings} == settings


@pytest.mark.parametrize(("body", "field"), [({"name": "M"}, "startsAt"), ({}, "name")])
def test_a_new_match_needs_a_name_and_a_start(api, body, field):
    answer = api.request("PUT", "/matches/new", body)

    assert (answer.status_code, answer.json()["field"]) == (422, field)


def test_an_update_does_not_take_the_reminders_window(api, workers, reminded):
    api.call("PUT", reminded.path, {"cancelled": True, "windowSeconds": 300})
    settle_after_gathering(workers, reminded)

    assert Fanout.objects.latest("pk").window_seconds == 20


def test_a_failed_cancellation_can_be_retried(api, workers, sandbox, reminded):
    NotificationType.objects.update(max_attempts=1)
    sandbox.switch("fcm", fault="error", faultCalls=1)
    api.call("PUT", reminded.path, {"cancelled": True})
    settle_after_gathering(workers, reminded)
    assert reminded.counts(UPDATE) == {"audience": 1, "failed": 1}

    api.call("POST", f"{reminded.path}/retry-failed")
    settle(workers, reminded)

    assert [title for title, _ in pushes(sandbox)] == ["North v South is cancelled"]


def test_seven_matches_at_one_kick_off_all_remind(api, workers, sandbox, fan):
    matches = [Match(api, {fan: ["a"]}) for _ in range(7)]
    for match in matches:
        match.start_in(1800)
    settle(workers, *matches)

    assert len(sandbox.messages()) == 7
