"""Sides announced apart, substitutes, names, and the late changes that `followChanges` tells of."""

import pytest
from django.db import connection

from matches import audiences
from notifier.fanout import chunks
from notifier.models import Chunk
from tests.harness.matches import (
    ALERT,
    Match,
    alike,
    let_time_pass,
    lineup,
    settle,
    settle_after_gathering,
)

HOUR = 3600


@pytest.fixture
def fan(api):
    return api.crowd(1)[0]


def bodies(sandbox, fan):
    return [message["body"] for message in sandbox.messages(fan)]


def absences(sandbox, fan):
    """The names in each message that told of any."""
    return [b.split("Out: ")[1].partition(".")[0] for b in bodies(sandbox, fan) if "Out: " in b]


def test_nobody_is_out_because_his_side_is_not_announced(api, workers, sandbox):
    north, south = api.crowd(2)
    match = Match(api, {north: ["afz"], south: ["az"]})
    match.start_in(1800)
    match.announce("abcde")
    settle_after_gathering(workers, match)

    assert absences(sandbox, north) == ["f"]
    assert bodies(sandbox, south) == ["Check your lineup before teams lock."]
    assert [match.teams(fan)[0]["absent"] for fan in (north, south)] == [["f"], []]


def test_a_second_side_that_follows_at_once_makes_one_push(api, workers, sandbox, fan):
    match = Match(api, {fan: ["afz"]})
    match.start_in(2 * HOUR, followChanges=True)
    match.announce("abcde")
    let_time_pass(seconds=5)
    settle(workers, match)
    match.announce("abcde", "uvwxy")
    settle_after_gathering(workers, match)

    assert absences(sandbox, fan) == ["f, z"]


def test_an_empty_side_is_pointed_to_null_and_forcing_it_puts_nobody_out(
    api, workers, sandbox, fan
):
    match = Match(api, {fan: ["az"]})
    match.start_in(2 * HOUR)

    refusal = api.request("PUT", f"{match.path}/lineup", lineup("a", "")).json()
    assert (refusal["code"], "`playing: null`" in refusal["detail"]) == ("side_missing", True)

    match.publish("a", "", force=True)
    settle_after_gathering(workers, match)
    assert (sandbox.messages(), match.teams(fan)[0]["absent"]) == ([], [])


def test_the_wording_names_the_first_few_and_the_bench(api, workers, sandbox):
    many, benched = api.crowd(2)
    match = Match(api, {many: ["bcd", "efv"], benched: ["av"]})
    match.start_in(HOUR)
    match.announce("a", "uV", names={"b": "B Rao", "c": "A Sen", "v": "V Das"})
    settle(workers, match)
    assert (bodies(sandbox, benched), match.teams(benched)[0]["benched"]) == ([], ["v"])
    let_time_pass(minutes=30)
    settle(workers, match)

    news = (
        "5 of your players are not playing, in 2 teams. Out: A Sen, B Rao, d and 2 more. "
        "On the bench: V Das."
    )
    assert bodies(sandbox, many) == [f"{news} Teams lock in 60 minutes.", news]
    assert bodies(sandbox, benched) == ["The lineup is out. On the bench: V Das."]
    assert api.get(f"{match.path}/lineup")["names"]["v"] == "V Das"


def test_ids_that_look_the_same_are_one_player(api, workers, sandbox):
    early, late = api.crowd(2)
    match = Match(api, {early: [["V\u00a0Kohli"]]})
    match.start_in(2 * HOUR, followChanges=True)
    match.publish(["V Kohli", "José"])
    match.enter({late: [["Jose\u0301", "V  Kohli", "R Pant"], ["R\u00a0Pant"]]})
    settle_after_gathering(workers, match)

    assert match.teams(early) == [{"teamId": "1", "players": ["V\u00a0Kohli"], "absent": []}]
    assert match.heard(sandbox) == {
        late: [(ALERT, "1 of your players is not playing, in 2 teams.")]
    }


def test_a_matchs_data_and_start_reach_its_templates(api, workers, sandbox, fan):
    type = api.get("/types/lineup_reminder")
    type["templates"]["en"]["push"]["body"] = "{{ sport | default('') }} {{ starts_at }}"
    api.call("PUT", "/types/lineup_reminder", type)
    match = Match(api, {fan: ["a"]})
    starts_at = match.start_in(1800, data={"sport": "Kabaddi"})["startsAt"]
    settle(workers, match)

    assert bodies(sandbox, fan) == [f"Kabaddi {starts_at}"]


@pytest.mark.parametrize("data", [{"minutes_left": 1}, {"user": 1}, {"a": "x" * 5000}, [], None])
def test_data_that_could_not_be_used_is_refused(api, data):
    answer = api.request("PUT", "/matches/m", {"name": "M", "startsAt": None, "data": data})

    assert (answer.status_code, answer.json()["field"]) == (422, "data")


@pytest.mark.parametrize(
    ("follows", "expected"), [(True, ["f", "e", "z, e"]), (False, ["f"])], ids=["follows", "once"]
)
def test_each_new_absence_is_told_once_and_at_most_three(
    api, workers, sandbox, fan, follows, expected
):
    match = Match(api, {fan: ["afz"]})
    match.start_in(2 * HOUR, followChanges=follows)
    for change in [
        lambda: match.announce("abcd", "uvwxyz"),
        lambda: match.enter({fan: ["bfz"]}),
        lambda: match.enter({fan: ["aez"]}),
        lambda: match.enter({fan: ["aefz"]}),
        lambda: match.enter({fan: ["aez"]}),
        lambda: match.announce("abcd", "uvwxy"),
        lambda: match.announce("bcd", "uvwxy", force=True),
    ]:
        change()
        settle_after_gathering(workers, match)

    assert absences(sandbox, fan) == expected
    assert match.counts(ALERT) == {"audience": len(expected), "sent": len(expected)}


def test_a_stream_of_edits_does_not_put_the_alert_off(api, workers, sandbox):
    first, *others = api.crowd(4)
    match = Match(api)
    match.start_in(2 * HOUR, followChanges=True)
    match.publish("a")
    settle(workers, match)

    for fan in (first, *others):
        match.enter({fan: ["ax"]})
        let_time_pass(seconds=6)
        settle(workers, match)

    assert absences(sandbox, first) == ["x"]


def test_an_edit_without_an_absent_player_starts_nothing(api, workers, fan):
    match = Match(api, {fan: ["a"]})
    match.start_in(2 * HOUR, followChanges=True)
    match.publish("ab")
    settle(workers, match)

    match.enter({fan: ["b"]})

    assert (match.job(ALERT)["status"], match.job(ALERT)["version"]) == ("finished", 1)


def test_squads_alone_start_no_alert_and_neither_do_edits_after_them(api, fan):
    match = Match(api)
    match.start_in(2 * HOUR, followChanges=True)
    match.announce(None, None)
    match.enter({fan: ["a"]})

    assert [job["kind"] for job in api.get(match.path)["jobs"]] == ["lineup_reminder"]


def test_beginning_to_follow_catches_up(api, workers, sandbox, fan):
    match = Match(api, {fan: ["a"]})
    starts_at = match.start_in(2 * HOUR)["startsAt"]
    match.publish("a")
    settle(workers, match)
    match.enter({fan: ["x"]})

    match.start_in(None, startsAt=starts_at, followChanges=True)
    settle(workers, match)

    assert absences(sandbox, fan) == ["x"]


@pytest.mark.parametrize(
    ("follows", "minutes", "told"),
    [
        (True, [20, 20, 19], [30, 20]),
        (True, [26], [30]),
        (True, [27, 24], [30, 24]),
        (True, [120, 28], [30]),
        (False, [10], [30]),
    ],
)
def test_a_start_over_five_minutes_earlier_than_they_were_told_is_told_once(
    api, workers, sandbox, fan, follows, minutes, told
):
    match = Match(api, {fan: ["a"]})
    for left in [30, *minutes]:
        match.start_in(left * 60, followChanges=follows)
        settle(workers, match)

    assert [int(message["title"].split()[-2]) for message in sandbox.messages()] == told
    assert ["brought forward" in b for b in bodies(sandbox, fan)] == [n < 30 for n in told]


@pytest.mark.parametrize(
    "starts", [[900, 1700, 950], [1700, 1300, 1700, 1200], [1700, 900, 7200]], ids=str
)
def test_each_person_counts_once_however_the_start_moves(api, workers, sandbox, starts):
    match = Match(api, alike(api.crowd(2), "a"))
    for seconds in starts:
        match.start_in(seconds, followChanges=True)
        settle(workers, match)
        assert match.counts() == {"audience": 2, "sent": 2}


def test_only_those_told_a_later_start_hear_that_it_is_brought_forward(api, workers, sandbox):
    early, late = api.crowd(2)
    match = Match(api, {early: ["a"]})
    match.start_in(7200, followChanges=True, remindBeforeSeconds=7300)
    settle(workers, match)
    match.enter({late: ["a"]})
    match.start_in(1500, followChanges=True)
    settle(workers, match)

    assert ["brought forward" in body for body in bodies(sandbox, early)] == [False, True]
    assert ["brought forward" in body for body in bodies(sandbox, late)] == [False]


def test_a_later_alert_names_the_newly_absent_first(api, workers, sandbox, fan):
    match = Match(api, {fan: ["bcdef"]})
    match.start_in(2 * HOUR, followChanges=True)
    for playing in ("af", "a"):
        match.publish(playing, force=True)
        settle(workers, match)

    assert absences(sandbox, fan) == ["b, c, d and 1 more", "f, b, c and 2 more"]


def test_names_are_in_order_whatever_their_case_and_accents(api, workers, sandbox, fan):
    match = Match(api, {fan: ["abcd"]})
    match.start_in(2 * HOUR)
    match.publish("a", names={"b": "Zed Two", "c": "Émile", "d": "de Kock"})
    settle(workers, match)

    assert absences(sandbox, fan) == ["de Kock, Émile, Zed Two"]


@pytest.mark.parametrize("south", [{"playing": None, "squad": ["s1"]}, {"playing": ["s1"]}])
def test_a_player_on_both_sides_is_refused(api, south):
    north = {"name": "North", "playing": ["n1"], "squad": ["n1", "n2", "s1"]}
    sides = [north, {"name": "South"} | south]
    answer = api.request("PUT", f"{Match(api).path}/lineup", {"sides": sides})

    assert (answer.status_code, answer.json()["code"]) == (422, "player_on_both_sides")
    assert answer.json()["field"] == "sides[0].squad"


def test_a_first_reminder_reads_no_history_and_asks_nothing_per_person(api, workers, monkeypatch):
    def queries(people):
        match = Match(api, alike(api.crowd(people), "ax"))
        match.announce("a", "z")
        match.start_in(1800, followChanges=True)
        workers.step(queues=["control"])
        chunk = Chunk.objects.latest("pk")
        made = []
        with connection.execute_wrapper(lambda run, *sql: made.append(sql[0]) or run(*sql)):
            chunks.send(chunk.pk)
        settle(workers, match)
        assert match.counts() == {"audience": people, "sent": people}
        assert not any(audiences.SQL.text["messages"] in sql for sql in made)
        return sum("matches_" in sql for sql in made)

    assert queries(2) == queries(50) == 4


@pytest.mark.parametrize("key", ["lineup_reminder", "lineup_alert"])
def test_the_lineup_types_take_only_push_and_their_own_variables(api, key):
    def refusal(**changes):
        answer = api.request("PUT", f"/types/{key}", api.get(f"/types/{key}") | changes)
        assert answer.status_code == 422
        return answer.json()

    assert (
        refusal(channels=["sms"], templates={"en": {"sms": {"body": "Hi"}}})["field"] == "channels"
    )
    misspelt = {"en": {"push": {"title": "Soon", "body": "{{ minutes }}"}}}
    assert "minutes" in refusal(templates=misspelt)["detail"]
