"""Failed reminders: they are seen, can be retried, and never go out for a start that has gone."""

from datetime import UTC, datetime, timedelta

import pytest

from matches import models
from notifier import accounts
from notifier.codes import Status
from notifier.errors import Conflict
from notifier.fanout import counts, planning
from notifier.models import Account, Chunk, DeadLetter, NotificationType
from notifier.notifications import stopping
from notifier.sending import dead_letters
from tests.harness.matches import ALERT, REMINDER, Match, alike, let_time_pass, settle
from tests.harness.staff import staff_client, text_of

LIST = "/admin/matches/match/"
DAY = 86_400


def page(match, action="change"):
    return f"{LIST}{models.Match.objects.get(key=match.id).pk}/{action}/"


def settle_counts(workers, match):
    settle(workers, match)
    workers.run_until(lambda: not Chunk.objects.filter(stale=True).exists())


@pytest.fixture
def dead_lettered(api, workers, sandbox):
    """A finished reminder to two people, of whom one ran out of attempts."""
    NotificationType.objects.update(max_attempts=1)
    sandbox.switch("fcm", fault="error", faultCalls=1)
    match = Match(api, alike(api.crowd(2), "a"))
    match.start_in(1800)
    settle(workers, match)
    assert match.counts() == {"audience": 2, "sent": 1, "failed": 1}
    return match


CHANGES = pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda match: match.start_in(1800, cancelled=True), "cancelled"),
        (lambda match: match.start_in(7200), "moved"),
        (lambda match: match.start_in(None), "moved"),
    ],
    ids=["cancel", "move", "delay"],
)


@CHANGES
def test_a_replay_for_an_old_start_is_refused(dead_lettered, change, cause):
    key = DeadLetter.objects.get().key
    change(dead_lettered)

    # A new start takes the letter off the list.
    with pytest.raises(Conflict, match=cause if DeadLetter.objects.exists() else "already"):
        dead_letters.replay(key, author="On-call")


@CHANGES
def test_a_replay_that_is_waiting_is_stopped(dead_lettered, workers, sandbox, change, cause):
    dead_letters.replay(DeadLetter.objects.get().key, author="On-call")
    change(dead_lettered)
    settle(workers, dead_lettered)
    assert len(sandbox.messages()) == 1

    dead_lettered.start_in(600, cancelled=False)
    settle_counts(workers, dead_lettered)
    assert [message["title"][-10:] for message in sandbox.messages()] == [
        "30 minutes",
        "10 minutes",
    ]
    assert dead_lettered.counts() == {"audience": 2, "sent": 2}


def test_a_retry_reaches_the_failed_once_and_clears_their_dead_letters(
    api, dead_lettered, workers, sandbox
):
    for _ in range(2):
        api.call("POST", f"{dead_lettered.path}/retry-failed")
        settle_counts(workers, dead_lettered)

    assert [len(told) for told in dead_lettered.heard(sandbox).values()] == [1, 1]
    assert dead_lettered.counts() == {"audience": 2, "sent": 2}
    assert not DeadLetter.objects.exists()


@pytest.mark.parametrize(
    ("seconds", "cancelled", "code"),
    [(1800, True, "cancelled"), (None, False, "match_delayed"), (-1, False, "match_started")],
)
def test_a_retry_needs_a_start_to_come(api, seconds, cancelled, code):
    match = Match(api)
    match.start_in(seconds, cancelled=cancelled)
    answer = api.request("POST", f"{match.path}/retry-failed")

    assert (answer.status_code, answer.json()["code"]) == (409, code)


@pytest.mark.parametrize(
    ("arrived", "settled"), [(True, {"sent": 4}), (False, {"sent": 3, "failed": 1})]
)
def test_settling_an_unknown_of_an_old_run_counts_each_person_once(
    api, workers, sandbox, monkeypatch, arrived, settled
):
    monkeypatch.setattr(planning, "CHUNK_SIZE", 4)
    NotificationType.objects.update(max_attempts=1, on_unknown="hold")
    fans = api.crowd(4)
    match = Match(api, alike(fans, "a"))
    sandbox.switch("fcm", fault="take_and_500", faultCalls=1)
    # Half of the chunk goes out, and the rest of it waits.
    match.start_in(1800)
    workers.step(queues=["control"])
    models.MatchJob.objects.get().fanout.notification.fanouts.update(budget=2)
    workers.run_until(lambda: match.counts().get("unknown"))
    match.start_in(1200)
    settle_counts(workers, match)
    assert match.counts() == {"audience": 4, "sent": 3, "unknown": 1}

    letter = DeadLetter.objects.get(status=Status.UNKNOWN)
    dead_letters.settle_unknown(letter.key, arrived=arrived, author="On-call")
    settle_counts(workers, match)

    assert match.counts() == {"audience": 4} | settled


def test_a_broken_template_is_loud_and_can_be_retried_once_mended(api, workers, sandbox):
    def word(body):
        for key in (REMINDER, ALERT):
            type = api.get(f"/types/{key}")
            type["templates"]["en"]["push"]["body"] = body
            api.call("PUT", f"/types/{key}", type)

    word("{{ user.nickname }}")
    match, client = Match(api, alike(api.crowd(3), "ax")), staff_client("On-call")
    for _ in range(6):
        Match(api).start_in(900)
    match.start_in(1800)
    settle(workers, match)
    match.publish("a")
    settle(workers, match)

    for url in ("/admin/", LIST):
        assert text_of(client.get(url)).count("3 failed") == 2
    assert "Template error" in text_of(client.get(page(match)))
    assert counts.failed_shares() == {REMINDER: 1, ALERT: 1}
    metrics = api.request("GET", "/metrics").text
    assert 'notifier_audience_failed_share{type="lineup_reminder"} 1.0' in metrics

    word("{{ absent_count }} out")
    client.post(page(match, "retry-failed"))
    settle_counts(workers, match)

    assert [message["body"] for message in sandbox.messages()] == ["1 out"] * 3
    assert match.counts() == {"audience": 3, "sent": 3}
    assert counts.failed_shares()[REMINDER] == 0


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_failed_alert_that_nobody_is_owed_is_no_longer_a_failure(
    api, workers, sandbox, is_restored
):
    NotificationType.objects.update(max_attempts=1)
    sandbox.switch("fcm", fault="error")
    match = Match(api, alike(api.crowd(1), "ax"))
    match.start_in(1500)
    match.publish("a")
    settle_counts(workers, match)
    assert match.counts() == match.counts(ALERT) == {"audience": 1, "failed": 1}

    sandbox.switch("fcm", fault="none")
    if is_restored:
        match.publish("ax")
        let_time_pass(seconds=20)
        settle_counts(workers, match)
    api.call("POST", f"{match.path}/retry-failed")
    settle_counts(workers, match)

    assert (match.counts(), match.counts(ALERT)) == ({"audience": 1, "sent": 1}, {})
    assert (len(sandbox.messages()), counts.failed_shares()) == (1, {REMINDER: 0})
    assert not DeadLetter.objects.exists()


@pytest.mark.parametrize("seconds", [900, 9000])
def test_a_new_start_clears_the_failures_of_the_old(dead_lettered, workers, seconds):
    dead_lettered.start_in(seconds)
    settle_counts(workers, dead_lettered)

    assert not DeadLetter.objects.exists()
    assert counts.failed_shares() == {REMINDER: 0}
    assert not Chunk.objects.exclude(reasons={}).exists()


def test_a_match_put_off_for_days_shows_everyone_as_pending(api, workers, sandbox):
    match = Match(api, alike(api.crowd(3), "a"))
    match.start_in(1800)
    settle(workers, match)

    move_page = text_of(staff_client("On-call").get(page(match, "move")))
    assert "Whoever was told another start hears of this one" in move_page
    match.start_in(7200)
    assert match.counts() == {"audience": 3, "sent": 3}
    match.start_in(3 * DAY)
    assert match.counts() == {"audience": 3, "pending": 3}


def test_a_move_into_the_past_asks_first(api, sandbox):
    match, client = Match(api), staff_client("On-call")
    form = {"starts_at": f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%dT%H:%M}"}

    asked = client.post(page(match, "move"), form)
    assert "That time has passed" in asked.text
    assert ('name="has_started"' in asked.text, match.job()["status"]) == (True, "waiting")

    client.post(page(match, "move"), form | {"has_started": "on"})
    assert match.job()["status"] == "expired"


def test_a_move_from_a_page_older_than_a_cancellation_is_refused(api, sandbox):
    match = Match(api)
    match.start_in(None, cancelled=True)
    form = {"starts_at": f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M}"}

    answer = staff_client("On-call").post(page(match, "move"), form, follow=True)

    assert "This match is cancelled." in text_of(answer)
    assert api.get(match.path)["startsAt"] is None


def test_the_list_gives_the_true_cause_of_a_hold_up(api, workers):
    match, client = Match(api, alike(api.crowd(2), "a")), staff_client("On-call")
    reminder = NotificationType.objects.get(key=REMINDER)
    stopping.set_type_paused(reminder, True)
    match.start_in(1800)
    workers.step()
    listed = text_of(client.get(LIST))
    assert ("Type paused" in listed, "Running" in listed) == (True, False)
    assert "paused" in match.job()["warning"]

    stopping.set_type_paused(reminder, False)
    accounts.current()
    Account.objects.update(disabled=True)
    accounts.forget()
    listed = text_of(client.get(LIST))
    assert ("No push account" in listed, "Over quota" in listed) == (True, False)
