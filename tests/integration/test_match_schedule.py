"""Moves, delays and cancellations, the pace of a reminder, and the end of a match's life."""

from datetime import UTC, datetime, timedelta

import pytest

from matches import models, pruning
from notifier import accounts
from notifier.fanout import planning
from notifier.models import Account, Fanout, Notification
from notifier.runtime import redis_client
from tests.harness.matches import (
    REMINDER,
    Match,
    alike,
    let_time_pass,
    settle,
    settle_after_gathering,
)

HOUR = 3600


@pytest.fixture
def fan(api):
    return api.crowd(1)[0]


@pytest.fixture
def half_reminded(api, workers, sandbox, monkeypatch):
    """A match of four people in two chunks, of which one has been sent."""
    monkeypatch.setattr(planning, "CHUNK_SIZE", 2)
    monkeypatch.setattr("notifier.fanout.chunks.SLICE_SECONDS", 0)
    match = Match(api, alike(api.crowd(4), "a"))
    match.start_in(1800)
    workers.step(queues=["control"])
    while not sandbox.messages():
        workers.step(queues=["control"])
        workers.run_one("transactional.push")
    assert len(sandbox.messages()) == 2
    return match


def times_told(match, sandbox):
    heard = match.heard(sandbox).values()
    return sorted(sum(kind == REMINDER for kind, _ in messages) for messages in heard)


def test_of_three_matches_only_the_one_moved_later_reminds(api, workers, sandbox, fan):
    moved, cancelled, past = matches = [Match(api, {fan: ["a"]}) for _ in range(3)]
    for match in matches:
        match.start_in(HOUR)
    moved.start_in(3 * HOUR)
    cancelled.start_in(HOUR, cancelled=True)
    past.start_in(-HOUR)

    let_time_pass(minutes=30)
    settle(workers, *matches)
    assert sandbox.messages() == []
    assert [match.job()["status"] for match in matches] == ["scheduled", "cancelled", "expired"]

    let_time_pass(hours=2)
    settle(workers, *matches)
    assert [(m["data"]["matchId"], m["title"]) for m in sandbox.messages()] == [
        (moved.id, "North v South starts in 30 minutes")
    ]
    assert cancelled.counts() == {"audience": 1, "notReached": 1}


def test_saving_a_match_unchanged_keeps_its_version(api, fan):
    match = Match(api, {fan: ["a"]})
    starts_at = match.start_in(HOUR)["startsAt"]
    before = match.job()

    api.call("PUT", match.path, {"name": "Renamed", "startsAt": starts_at})
    assert match.job()["version"] == before["version"]
    match.start_in(2 * HOUR)
    assert match.job()["version"] == before["version"] + 1
    assert models.MatchJob.objects.count() == 1


def test_a_move_stops_the_old_run_and_reminds_the_rest_later(half_reminded, workers, sandbox):
    half_reminded.start_in(2 * HOUR)
    settle(workers, half_reminded)
    assert half_reminded.counts() == {"audience": 4, "sent": 2, "pending": 2}

    let_time_pass(minutes=90)
    settle(workers, half_reminded)
    assert times_told(half_reminded, sandbox) == [1, 1, 1, 1]
    assert half_reminded.counts() == {"audience": 4, "sent": 4}


def test_those_reminded_before_a_move_stay_counted_as_sent(half_reminded, workers):
    half_reminded.start_in(1200)
    workers.step(queues=["control"])
    assert half_reminded.job()["status"] == "running"
    assert half_reminded.counts() == {"audience": 4, "sent": 2, "pending": 2}

    half_reminded.start_in(1200, cancelled=True)
    workers.finish_fanouts()
    assert half_reminded.counts() == {"audience": 4, "sent": 2, "notReached": 2}


def test_a_move_stops_retries_and_the_new_time_revives_them(api, workers, sandbox, fan):
    match = Match(api, {fan: ["a"]})
    sandbox.switch("fcm", fault="error")
    match.start_in(1800)
    workers.run_until(lambda: sandbox.stats("fcm")["calls"])

    match.start_in(2 * HOUR)
    sandbox.reset()
    settle(workers, match)
    (line,) = api.get(f"/users/{fan}/notifications")
    assert (line["status"], line["reason"], sandbox.messages()) == ("cancelled", "superseded", [])

    let_time_pass(minutes=90)
    settle(workers, match)
    assert times_told(match, sandbox) == [1]


@pytest.mark.parametrize(("hours", "reminders"), [(23, 1), (24, 2), (72, 2)])
def test_only_a_match_put_off_for_a_day_reminds_again(api, workers, sandbox, fan, hours, reminders):
    match = Match(api, {fan: ["a"]})
    match.start_in(1800)
    settle(workers, match)

    match.start_in(1800 + hours * HOUR)
    let_time_pass(hours=hours)
    settle(workers, match)
    assert times_told(match, sandbox) == [reminders]


def test_the_day_counts_from_each_persons_own_reminder(half_reminded, workers, sandbox):
    for hours in (23, 2):
        half_reminded.start_in(1800 + hours * HOUR)
        let_time_pass(hours=hours)
        settle(workers, half_reminded)

    assert times_told(half_reminded, sandbox) == [1, 1, 2, 2]


def test_a_rain_delay_after_the_start_reopens_entries_and_the_job(api, workers, sandbox):
    early, late = api.crowd(2)
    match = Match(api, {early: ["a"]})
    match.start_in(1800)
    settle(workers, match)
    let_time_pass(minutes=31)
    entry = {"entries": [{"userId": late, "teams": [{"teamId": "1", "players": ["a"]}]}]}
    refusal = api.request("POST", f"{match.path}/entries", entry)
    assert (refusal.status_code, refusal.json()["code"]) == (409, "match_started")

    match.start_in(None)
    assert api.call("POST", f"{match.path}/entries", entry)["saved"] == 1
    settle(workers, match)
    assert (list(match.heard(sandbox)), match.job()["status"]) == ([early], "waiting")

    match.start_in(600)
    settle(workers, match)
    assert [(m["to"], m["title"][-10:]) for m in sandbox.messages()] == [
        (early, "30 minutes"),
        (late, "10 minutes"),
    ]


def test_cancelling_can_be_undone(api, workers, sandbox, fan):
    match = Match(api, {fan: ["a"]})
    match.start_in(600, cancelled=True)
    settle(workers, match)
    assert sandbox.messages() == []

    match.start_in(600, cancelled=False)
    settle(workers, match)
    assert times_told(match, sandbox) == [1]


def test_entries_count_as_they_stand_when_their_chunk_is_sent(api, workers, sandbox):
    leaver, changer, joiner, latecomer = api.crowd(4)
    match = Match(api, {leaver: ["a"], changer: ["a"]})
    match.publish("a")
    match.start_in(1800)
    workers.step(queues=["control"])

    match.enter({leaver: [], changer: ["x"], joiner: ["a"]})
    settle_after_gathering(workers, match)
    match.enter({latecomer: ["a"]})
    settle(workers, match)

    assert {fan: told[0][1][:10] for fan, told in match.heard(sandbox).items()} == {
        changer: "x is not p",
        joiner: "All your p",
    }


def test_a_claim_that_is_never_published_is_claimed_again(api, workers, sandbox, fan):
    match = Match(api, {fan: ["a"]})
    match.start_in(1800)
    workers.tick()
    assert redis_client.client().delete("control")

    let_time_pass(seconds=5)
    settle(workers, match)
    assert times_told(match, sandbox) == [1]


def test_a_job_moved_after_its_claim_does_not_fire(api, workers, sandbox, fan):
    match = Match(api, {fan: ["a"]})
    match.start_in(1800)
    workers.tick()
    match.start_in(2 * HOUR)
    workers.step()

    assert (Fanout.objects.count(), match.job()["status"]) == (0, "scheduled")


def test_a_scheduler_that_comes_back_after_the_start_sends_nothing(api, workers, sandbox, fan):
    match = Match(api, {fan: ["a"]})
    match.start_in(HOUR)
    let_time_pass(minutes=61)
    workers.step()

    assert (sandbox.messages(), match.job()["status"]) == ([], "expired")


def seconds_to_finish(job):
    began = max(datetime.fromisoformat(job["fireAt"]), datetime.now(UTC))
    return (datetime.fromisoformat(job["expectedFinishAt"]) - began).total_seconds()


def test_a_match_shows_its_expected_finish_and_warns_of_the_quota(api, sandbox):
    match = Match(api, alike(api.crowd(1200), "a"))
    match.start_in(HOUR, windowSeconds=300)
    assert (seconds_to_finish(match.job()), match.job()["warning"]) == (300, None)

    match.start_in(200, windowSeconds=300)
    assert 80 < seconds_to_finish(match.job()) <= 100

    Account.objects.update(rate=2)
    accounts.forget()
    match.start_in(HOUR, windowSeconds=300)
    rate = sum(account.rate for account in accounts.carrying(1, 2, "fcm"))
    assert seconds_to_finish(match.job()) == 1200 / rate
    assert "longer than the window of 300 s" in match.job()["warning"]

    match.start_in(200)
    assert "will not be reached before the start" in match.job()["warning"]

    Account.objects.update(disabled=True)
    accounts.forget()
    assert "No push account" in match.job()["warning"]


def test_a_small_audience_ignores_the_window(api, workers, sandbox):
    match = Match(api, alike(api.crowd(200), "a"))
    match.start_in(1800, windowSeconds=900)
    settle(workers, match)

    assert match.counts() == {"audience": 200, "sent": 200}


def test_old_matches_are_removed_with_all_they_hold(api, workers, settings, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH_SIZE", 2)
    teams = alike(api.crowd(5), "a")
    played, called_off, delayed, recent = (Match(api, teams) for _ in range(4))
    played.publish("a")
    played.start_in(60)
    settle(workers, played)
    called_off.start_in(None, cancelled=True)
    let_time_pass(days=settings.NOTIFIER_RETENTION_DAYS + 2)
    recent.start_in(-timedelta(days=1).total_seconds())

    pruning.prune_old_matches()

    assert {match.key for match in models.Match.objects.all()} == {delayed.id, recent.id}
    assert (models.Entry.objects.count(), models.Player.objects.count()) == (10, 2)
    assert not Notification.objects.exists()
    assert api.request("GET", f"{played.path}/lineup").json()["code"] == "unknown_match"
