"""Sides announced apart, substitutes, names, and late changes to a lineup."""

import pytest
from django.db import connection

from matches import history
from notifier.codes import ChunkState
from notifier.fanout import chunks, planning
from notifier.models import Chunk
from tests.harness.matches import (
    ALERT,
    Match,
    alike,
    let_time_pass,
    lineup,
    players_said_to_be,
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
    named = (players_said_to_be(body, "not playing") for body in bodies(sandbox, fan))
    return [", ".join(names) for names in named if names]


def test_nobody_is_out_because_his_side_is_not_announced(api, workers, sandbox):
    north, south = api.crowd(2)
    match = Match(api, {north: ["afz"], south: ["az"]})
    match.start_in(1800)
    match.announce("abcde")
    settle_after_gathering(workers, match)

    check = "Check your team before it locks."
    assert bodies(sandbox, north) == [f"North has named its lineup. f is not playing. {check}"]
    assert bodies(sandbox, south) == [check]
    assert [match.teams(fan)[0]["absent"] for fan in (north, south)] == [["f"], []]


def test_a_second_side_that_follows_at_once_makes_one_push(api, workers, sandbox, fan):
    match = Match(api, {fan: ["afz"]})
    match.start_in(2 * HOUR)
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
        "A Sen, B Rao, d, and 2 more are not playing, which affects 2 of your teams. "
        "V Das is on the bench."
    )
    check = "Check your team before it locks."
    assert bodies(sandbox, many) == [f"{news} Teams lock in 60 minutes.", f"{news} {check}"]
    assert bodies(sandbox, benched) == [f"V Das is on the bench. {check}"]
    assert api.get(f"{match.path}/lineup")["names"]["v"] == "V Das"


def test_ids_that_look_the_same_are_one_player(api, workers, sandbox):
    early, late = api.crowd(2)
    match = Match(api, {early: [["V\u00a0Kohli"]]})
    match.start_in(2 * HOUR)
    match.publish(["V Kohli", "José"])
    match.enter({late: [["Jose\u0301", "V  Kohli", "R Pant"], ["R\u00a0Pant"]]})
    settle_after_gathering(workers, match)

    assert match.teams(early) == [{"teamId": "1", "players": ["V\u00a0Kohli"], "absent": []}]
    assert match.heard(sandbox) == {
        late: [(ALERT, "R Pant is not playing, which affects 2 of your teams.")]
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
    match.start_in(2 * HOUR)
    match.publish("a")
    settle(workers, match)

    for fan in (first, *others):
        match.enter({fan: ["ax"]})
        let_time_pass(seconds=6)
        settle(workers, match)

    assert absences(sandbox, first) == ["x"]


def test_an_edit_without_an_absent_player_starts_nothing(api, workers, fan):
    match = Match(api, {fan: ["a"]})
    match.start_in(2 * HOUR)
    match.publish("ab")
    settle(workers, match)

    match.enter({fan: ["b"]})

    assert (match.job(ALERT)["status"], match.job(ALERT)["version"]) == ("finished", 1)


def test_squads_alone_start_no_alert_and_neither_do_edits_after_them(api, fan):
    match = Match(api)
    match.start_in(2 * HOUR)
    match.announce(None, None)
    match.enter({fan: ["a"]})

    assert [job["kind"] for job in api.get(match.path)["jobs"]] == ["lineup_reminder"]


def test_beginning_to_follow_catches_up(api, workers, sandbox, fan):
    match = Match(api, {fan: ["a"]})
    match.start_in(2 * HOUR, followChanges=False)
    match.publish("b", force=True)
    settle(workers, match)
    match.enter({fan: ["x"]})
    settle_after_gathering(workers, match)
    assert absences(sandbox, fan) == ["a"]

    api.call("PUT", match.path, {"followChanges": True})
    settle(workers, match)

    assert absences(sandbox, fan) == ["a", "x"]


@pytest.mark.parametrize("follows", [True, False])
def test_a_correction_goes_beyond_the_limit_on_alerts(api, workers, sandbox, fan, follows):
    match = Match(api, {fan: ["ax"]})
    match.start_in(2 * HOUR, followChanges=follows)
    for playing in ["a", "ax"] * 3:
        match.publish(playing)
        settle_after_gathering(workers, match)

    assert match.heard(sandbox) == {
        fan: [(ALERT, "x is not playing."), (ALERT, "x is playing after all.")] * 3
    }


def test_whoever_heard_is_corrected_even_if_they_have_dropped_him(api, workers, sandbox):
    dropped, unaware = api.crowd(2)
    match = Match(api, {dropped: ["ax"], unaware: ["a"]})
    match.start_in(2 * HOUR)
    match.publish("ab")
    settle(workers, match)
    match.enter({dropped: ["ab"], unaware: ["ax"]})
    match.publish("abx")
    settle_after_gathering(workers, match)

    assert match.heard(sandbox) == {
        dropped: [(ALERT, "x is not playing."), (ALERT, "x is playing after all.")]
    }


def test_a_move_to_or_from_the_bench_corrects_only_those_who_were_misled(api, workers, sandbox):
    reassured, warned, neither = api.crowd(3)
    match = Match(api, {reassured: ["a"], warned: ["b"], neither: ["af"]})
    match.announce("aBc", "u")
    match.start_in(1800)
    settle(workers, match)
    sandbox.reset()
    match.announce("Abc", "u")
    settle_after_gathering(workers, match)

    assert match.heard(sandbox) == {
        reassured: [(ALERT, "a is on the bench.")],
        warned: [(ALERT, "b is playing after all.")],
    }


def test_changes_that_come_together_make_one_push_or_none(api, workers, sandbox):
    both, undone = api.crowd(2)
    match = Match(api, {both: ["ae"], undone: ["b"]})
    match.start_in(1800)
    match.announce("abcd", "uvwxy")
    settle_after_gathering(workers, match)
    sandbox.reset()

    for playing in ("acd", "cd", "bcde"):
        match.announce(playing, "uvwxy", force=True)
        let_time_pass(seconds=5)
        settle(workers, match)
    settle_after_gathering(workers, match)

    assert match.heard(sandbox) == {both: [(ALERT, "e is playing after all. a is not playing.")]}


def test_a_reminder_carries_a_correction_that_is_still_owed(api, workers, sandbox, fan):
    match = Match(api, {fan: ["ax"]})
    match.start_in(1810)
    match.publish("a")
    settle(workers, match)
    match.publish("ax")
    settle_after_gathering(workers, match)

    assert bodies(sandbox, fan)[1:] == [
        "x is playing after all. All your players are in the lineup."
    ]


def test_two_players_a_side_are_refused_unless_forced(api):
    match = Match(api, alike(api.crowd(100), "abcdeuvwxy"))

    answer = api.request("PUT", f"{match.path}/lineup", lineup("ab", "uv"))
    assert (answer.status_code, answer.json()["code"]) == (422, "lineup_implausible")
    assert "60% of the entrants' picks" in answer.json()["detail"]
    assert match.publish("abc", "uv")["version"] == 1
    assert match.publish("ab", "uv", force=True)["version"] == 2


@pytest.mark.parametrize(
    ("locale", "news"),
    [
        ("es", "b, c, d y 1 más no juegan."),
        ("pt-BR", "b, c, d e mais 1 não vão jogar."),
        ("fr", "b, c, d et 1 de plus ne jouent pas."),
        ("de", "b, c, d und 1 weitere spielen nicht."),
        ("hi", "1 अन्य नहीं खेल रहे हैं।"),
    ],
)
def test_every_push_is_in_the_persons_language(api, workers, sandbox, locale, news):
    fan, english = api.crowd(2)
    api.call("PUT", f"/users/{fan}", {"locale": locale})
    match = Match(api, alike([fan, english], "abcde"))
    for change in [
        lambda: match.start_in(1800, data={"url": "fantasy://final"}),
        lambda: match.announce("aB", None) and match.announce("a", None),
        lambda: match.announce("abC", "u"),
        lambda: match.start_in(None),
        lambda: match.start_in(3 * HOUR),
        lambda: match.start_in(HOUR),
        lambda: match.start_in(None, cancelled=True),
    ]:
        change()
        settle_after_gathering(workers, match)

    theirs = sandbox.messages(fan)
    assert (len(theirs), news in theirs[1]["body"]) == (7, True)
    for own, other in zip(theirs, sandbox.messages(english), strict=True):
        assert (own["title"] != other["title"], own["body"] != other["body"]) == (True, True)
        assert own["data"]["url"] == "fantasy://final"


def test_an_alert_goes_ahead_of_another_matchs_reminder(api, workers, sandbox, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_SIZE", 1)
    monkeypatch.setattr(chunks, "SLICE_SECONDS", 0)
    fans = api.crowd(5)
    reminding, alerting = Match(api, alike(fans, "a")), Match(api, alike(fans, "ax"))
    reminding.start_in(1800)
    alerting.start_in(2 * HOUR)
    alerting.publish("a")
    workers.step(queues=["control"])
    handed_out = Chunk.objects.filter(state=ChunkState.QUEUED, fanout__urgent=False).count()
    settle(workers, reminding, alerting)

    kinds = [message["data"]["kind"] for message in sandbox.messages()]
    assert kinds[handed_out + 5 :] == ["reminder"] * (5 - handed_out)


def test_a_later_alert_names_the_newly_absent_first(api, workers, sandbox, fan):
    match = Match(api, {fan: ["bcdef"]})
    match.start_in(2 * HOUR)
    for playing in ("af", "a"):
        match.publish(playing, force=True)
        settle_after_gathering(workers, match)

    assert absences(sandbox, fan) == ["b, c, d, 1 more", "f, b, c, 2 more"]


def test_names_are_in_order_whatever_their_case_and_accents(api, workers, sandbox, fan):
    match = Match(api, {fan: ["abcd"]})
    match.start_in(2 * HOUR)
    match.publish("a", names={"b": "Zed Two", "c": "Émile", "d": "de Kock"})
    settle(workers, match)

    assert absences(sandbox, fan) == ["de Kock, Émile, Zed Two"]


@pytest.mark.parametrize(
    ("north", "south", "part"),
    [
        ({"squad": ["n1", "s1"]}, {"playing": None, "squad": ["s1"]}, "squad"),
        ({"squad": ["n1", "s1"]}, {"playing": ["s1"]}, "squad"),
        ({}, {"playing": ["s1", "n1"]}, "playing"),
        ({}, {"playing": ["s1"], "substitutes": ["n1"]}, "playing"),
    ],
)
def test_a_player_on_both_sides_is_refused(api, north, south, part):
    sides = [{"name": "North", "playing": ["n1"]} | north, {"name": "South"} | south]
    answer = api.request("PUT", f"{Match(api).path}/lineup", {"sides": sides})

    assert (answer.status_code, answer.json()["code"]) == (422, "player_on_both_sides")
    assert answer.json()["field"] == f"sides[0].{part}"


def test_a_first_reminder_reads_no_history_and_asks_nothing_per_person(api, workers, monkeypatch):
    def queries(people):
        match = Match(api, alike(api.crowd(people), "ax"))
        match.announce("a", "z")
        match.start_in(1800)
        workers.step(queues=["control"])
        chunk = Chunk.objects.latest("pk")
        made = []
        with connection.execute_wrapper(lambda run, *sql: made.append(sql[0]) or run(*sql)):
            chunks.send(chunk.pk)
        settle(workers, match)
        assert match.counts() == {"audience": people, "sent": people}
        assert not any(history.SQL.text["deliveries"] in sql for sql in made)
        return sum("matches_" in sql for sql in made)

    assert queries(2) == queries(50) == 5


@pytest.mark.parametrize("key", ["lineup_reminder", "lineup_alert", "match_update"])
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
