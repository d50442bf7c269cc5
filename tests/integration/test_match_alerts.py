"""What the reminder and the alert say, and that the two never tell the same news twice."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now

from matches.models import MatchJob
from notifier.codes import ChunkState
from notifier.fanout import planning
from notifier.models import Chunk, NotificationType
from notifier.notifications import audiences, stopping
from notifier.people import recipients
from notifier.sending.dispatch import Dispatch
from tests.harness.matches import (
    ALERT,
    REMINDER,
    Match,
    alike,
    let_time_pass,
    settle,
    settle_after_gathering,
)

NO_LINEUP = (REMINDER, "Check your team before it locks.")
ALL_IN = (REMINDER, "All your players are in the lineup.")
ONE_OUT, TWO_OUT = "x is not playing.", "b and x are not playing."


def start_fanouts(workers):
    """Fires what is due and plans it, and sends nothing."""
    workers.step(queues=["control"])


@pytest.fixture
def before_first_claim(monkeypatch):
    """Runs an action once, when a chunk has been loaded but not yet claimed."""
    actions, run = [], Dispatch.run

    def act_first(*arguments):
        if actions:
            actions.pop()()
        run(*arguments)

    monkeypatch.setattr(Dispatch, "run", act_first)
    return actions.append


def test_a_reminder_counts_distinct_absent_players_and_their_teams(api, workers, sandbox):
    safe, one, shared, several = api.crowd(4)
    teams = {safe: ["ab"], one: ["ax", "ab"], shared: ["ax", "bx"], several: ["xy", "ab", "wx"]}
    match = Match(api, teams)
    match.publish("ab")
    match.start_in(1800)
    settle(workers, match)

    assert match.heard(sandbox) == {
        safe: [ALL_IN],
        one: [(REMINDER, ONE_OUT)],
        shared: [(REMINDER, "x is not playing, which affects 2 of your teams.")],
        several: [(REMINDER, "w, x, and y are not playing, which affects 2 of your teams.")],
    }
    assert match.counts() == {"audience": 4, "sent": 4}
    assert match.counts(ALERT) == {}


@pytest.mark.parametrize(("seconds", "left"), [(720, "12 minutes"), (80, "1 minute")])
def test_a_reminder_states_the_minutes_left_and_expires_at_the_start(
    api, workers, sandbox, seconds, left
):
    match = Match(api, {api.crowd(1)[0]: ["a"]})
    match.start_in(seconds)
    settle(workers, match)

    (message,) = sandbox.messages()
    assert message["title"] == f"North v South starts in {left}"
    assert message["data"]["matchId"] == match.id
    assert message["data"]["url"] == f"/matches/{match.id}"
    assert message["collapseId"]
    assert seconds - 30 < message["ttl"] <= seconds


def test_an_alert_goes_once_and_a_change_only_to_those_whom_it_concerns(api, workers, sandbox):
    safe, first, later = api.crowd(3)
    match = Match(api, {safe: ["a"], first: ["bx"], later: ["ab"]})
    match.start_in(1800)
    settle(workers, match)

    assert match.publish("ab")["version"] == 1
    settle(workers, match)
    assert match.counts(ALERT) == {"audience": 1, "sent": 1}

    assert match.publish("ab")["version"] == 1
    assert match.publish("ba")["version"] == 2
    assert (match.job(ALERT)["version"], match.job(ALERT)["status"]) == (1, "finished")

    match.publish("bx")
    settle_after_gathering(workers, match)
    assert match.heard(sandbox) == {
        safe: [NO_LINEUP, (ALERT, "a is not playing.")],
        first: [NO_LINEUP, (ALERT, ONE_OUT), (ALERT, "x is playing after all.")],
        later: [NO_LINEUP, (ALERT, "a is not playing.")],
    }
    assert match.counts(ALERT) == {"audience": 4, "sent": 4}


def test_a_correction_alerts_whoever_was_told_that_all_were_in(api, workers, sandbox):
    reassured, warned = api.crowd(2)
    match = Match(api, {reassured: ["ab"], warned: ["ax"]})
    match.publish("ab")
    match.start_in(1800)
    settle(workers, match)

    match.publish("a")
    settle_after_gathering(workers, match)

    assert match.heard(sandbox) == {
        reassured: [ALL_IN, (ALERT, "b is not playing.")],
        warned: [(REMINDER, ONE_OUT)],
    }


def test_an_early_lineup_alerts_at_once_and_the_reminder_still_follows(api, workers, sandbox):
    (fan,) = api.crowd(1)
    match = Match(api, {fan: ["ax"]})
    match.start_in(3600)
    match.publish("a")
    settle(workers, match)
    assert "Teams lock in 60 minutes." in sandbox.messages()[0]["body"]

    let_time_pass(minutes=30)
    settle(workers, match)
    assert match.heard(sandbox) == {fan: [(ALERT, ONE_OUT), (REMINDER, ONE_OUT)]}


def test_a_reminder_rendered_before_the_lineup_is_rendered_again(
    api, workers, sandbox, before_first_claim
):
    (fan,) = api.crowd(1)
    match = Match(api, {fan: ["ax"]})
    match.start_in(1800)
    before_first_claim(lambda: match.publish("a"))
    settle(workers, match)

    assert match.heard(sandbox) == {fan: [(REMINDER, ONE_OUT)]}


def test_an_alert_rendered_before_a_correction_never_goes_out(
    api, workers, sandbox, before_first_claim
):
    worse, cleared = api.crowd(2)
    match = Match(api, {worse: ["abx"], cleared: ["y"]})
    match.start_in(7200)
    match.publish("ab")
    before_first_claim(lambda: match.publish("ay"))
    settle(workers, match)
    settle_after_gathering(workers, match)

    assert match.heard(sandbox) == {worse: [(ALERT, TWO_OUT)]}


def test_a_reminder_that_waits_for_a_retry_carries_the_news_itself(api, workers, sandbox):
    (fan,) = api.crowd(1)
    match = Match(api, {fan: ["ax"]})
    sandbox.switch("fcm", fault="error")
    match.start_in(1800)
    workers.run_until(lambda: sandbox.stats("fcm")["calls"])

    match.publish("a")
    start_fanouts(workers)
    sandbox.reset()
    workers.run_until(lambda: workers.skip_waits() or match.is_quiet())

    assert match.heard(sandbox) == {fan: [(REMINDER, ONE_OUT)]}


def test_the_limit_on_reminders_records_its_skip_and_never_blocks_an_alert(api, workers, sandbox):
    NotificationType.objects.filter(key=REMINDER).update(cap_count=1)
    (fan,) = api.crowd(1)
    first, second = Match(api, {fan: ["a"]}), Match(api, {fan: ["ax"]})
    first.start_in(1800)
    settle(workers, first)

    second.publish("a")
    second.start_in(1800)
    settle(workers, second)

    assert second.heard(sandbox) == {fan: [(ALERT, ONE_OUT)]}
    assert second.counts() == {"audience": 1, "skipped": 1}
    history = api.get(f"/users/{fan}/notifications")
    assert {
        (n["type"], n["status"], n["reason"]) for n in history if n["matchId"] == second.id
    } == {
        (REMINDER, "skipped", "frequency_cap"),
        (ALERT, "sent", None),
    }


def test_a_paused_reminder_does_not_hold_the_alert_up(api, workers, sandbox):
    (fan,) = api.crowd(1)
    match = Match(api, {fan: ["ax"]})
    match.start_in(1800)
    match.publish("a")
    start_fanouts(workers)
    assert match.job(ALERT)["status"] == "running"

    stopping.set_type_paused(NotificationType.objects.get(key=REMINDER), True)

    workers.run_until(lambda: match.job(ALERT)["status"] == "finished")
    assert match.heard(sandbox) == {fan: [(ALERT, ONE_OUT)]}


def test_beside_a_slow_reminder_only_those_whom_it_missed_are_alerted(
    api, workers, sandbox, monkeypatch
):
    NotificationType.objects.filter(key=REMINDER).update(cap_count=1, cap_seconds=86_400)
    capped, capped_later, last = fans = api.crowd(3)
    other = Match(api, alike([capped, capped_later], "a"))
    other.start_in(1800)
    settle(workers, other)
    monkeypatch.setattr(planning, "CHUNK_SIZE", 1)
    match = Match(api, alike(fans, "ax"))
    match.publish("a")
    match.start_in(1800)
    start_fanouts(workers)
    chunks = Chunk.objects.filter(
        fanout=MatchJob.objects.get(match__key=match.id, kind=REMINDER).fanout
    )
    first, second, third = (chunks.filter(pk=chunk.pk) for chunk in chunks.order_by("after"))
    chunks.update(state=ChunkState.WAITING, not_before=Now() + timedelta(hours=1))

    def remind(chunk, then_minutes):
        chunk.update(not_before=Now())
        workers.run_until(chunk.filter(state=ChunkState.DONE).exists)
        let_time_pass(minutes=then_minutes)
        workers.step()

    remind(first, then_minutes=23)
    workers.run_until(lambda: match.counts(ALERT) == {"audience": 1, "sent": 1})
    remind(second, then_minutes=6)
    workers.run_until(lambda: match.counts(ALERT) == {"audience": 2, "sent": 2})
    assert match.job()["status"] == "running"

    remind(third, then_minutes=0)
    settle(workers, match)
    assert match.heard(sandbox) == {
        capped: [(ALERT, ONE_OUT)],
        capped_later: [(ALERT, ONE_OUT)],
        last: [(REMINDER, ONE_OUT)],
    }


def test_an_alert_cut_short_by_a_delay_goes_on_once_there_is_a_time(api, workers, sandbox):
    (fan,) = api.crowd(1)
    match = Match(api, {fan: ["ax"]})
    match.start_in(7200)
    match.publish("a")
    start_fanouts(workers)
    match.start_in(None)
    settle(workers, match)
    assert (match.heard(sandbox), match.job(ALERT)["status"]) == ({}, "waiting")

    match.start_in(9000)
    settle(workers, match)
    match.start_in(9600)
    assert match.job(ALERT)["status"] == "finished"
    assert match.heard(sandbox) == {fan: [(ALERT, ONE_OUT)]}


def test_a_lineup_after_the_start_is_served_and_alerts_nobody(api, workers, sandbox):
    match = Match(api, {api.crowd(1)[0]: ["ax"]})
    match.start_in(-60)
    match.publish("a")
    settle(workers, match)

    assert api.get(f"{match.path}/lineup")["version"] == 1
    assert (sandbox.messages(), match.job(ALERT)["status"]) == ([], "expired")


def test_support_is_told_why_someone_had_no_alert(api, workers):
    outsider, safe, warned, alerted = api.crowd(4)
    match = Match(api, {safe: ["a"], warned: ["x"], alerted: ["b"]})
    match.publish("ab")
    match.start_in(1800)
    settle(workers, match)
    match.publish("a")
    settle_after_gathering(workers, match)

    alert = audiences.for_fanout(MatchJob.objects.get(kind=ALERT).fanout)
    assert [alert.why_not(recipients.get(fan)) for fan in (outsider, safe, warned, alerted)] == [
        "They have no team in this match.",
        "None of their players is absent.",
        "They had already been told of their absent players.",
        None,
    ]
