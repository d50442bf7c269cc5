"""Saving teams through the API and from files, and a person's right to them."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from matches import entries
from matches.models import Entry
from tests.harness.matches import Match

TEAM = {"teamId": "1", "players": ["a"]}


def players_by_team(match, user):
    return {team["teamId"]: team["players"] for team in match.teams(user)}


def test_entries_replace_teams_and_no_teams_withdraws(api):
    stays, leaves = api.crowd(2)
    match = Match(api, {stays: ["ab", "cd"], leaves: ["ab"]})

    assert match.enter({stays: [[7, "b", "7"]], leaves: []}) == {"saved": 2, "refused": []}
    assert match.teams(stays) == [{"teamId": "1", "players": ["7", "b"], "absent": []}]
    assert match.teams(leaves) == []
    assert api.get(match.path)["entrants"] == 1


def test_a_bad_entry_is_refused_by_its_field_and_spoils_no_other(api):
    (fan,) = api.crowd(1)
    match = Match(api)
    bad = [
        ("entries", "text"),
        ("userId", {"userId": "nobody", "teams": [TEAM]}),
        ("userId", {"userId": "a\0b", "teams": [TEAM]}),
        ("userId", {"userId": "\ud800", "teams": [TEAM]}),
        ("teams", {"userId": fan}),
        ("teams", {"userId": fan, "teams": None}),
        ("teams", {"userId": fan, "teams": [TEAM] * 201}),
        ("tea\ufffdms", {"userId": fan, "tea\ud800ms": []}),
        ("teams[0]", {"userId": fan, "teams": [["a"]]}),
        ("teams[1].teamId", {"userId": fan, "teams": [TEAM, TEAM | {"teamId": 1}]}),
        ("teams[0].captain", {"userId": fan, "teams": [TEAM | {"captain": "a"}]}),
        *(
            (f"teams[0].players{at}", {"userId": fan, "teams": [TEAM | {"players": players}]})
            for at, players in [("", []), ("", "abc"), ("[1]", [1, True]), ("[1]", [1, 1.0])]
            + [("[0]", [wrong]) for wrong in (None, ["a"], "", "\0", "\udfff", "x" * 201)]
        ),
    ]
    items = [{"userId": fan, "teams": [TEAM]}, *(item for _, item in bad)]

    answer = api.call("POST", f"{match.path}/entries", {"entries": items})

    assert answer["saved"] == 1
    assert [(line["row"], line["field"]) for line in answer["refused"]] == [
        (row, field) for row, (field, _) in enumerate(bad, 2)
    ]
    assert players_by_team(match, fan) == {"1": ["a"]}


def test_ids_stay_text(api):
    (fan,) = api.crowd(1)
    odd = ['O\'Hara "%s" \\ {a,b}', "Müller 🏏", "NULL"]
    match = Match(api)
    entry = {"userId": fan, "teams": [{"teamId": odd[0], "players": odd}]}
    api.call("POST", f"{match.path}/entries", {"entries": [entry]})
    match.publish(odd[:2])

    assert match.teams(fan) == [{"teamId": odd[0], "players": odd, "absent": ["NULL"]}]


def test_a_persons_entries_are_exported_and_erased_with_them(api):
    erased, other = api.crowd(2)
    match = Match(api, {erased: ["ab"], other: ["c"]})
    assert api.get(f"/users/{erased}")["entries"] == [
        {"matchId": match.id, "teams": [{"teamId": "1", "players": ["a", "b"]}]}
    ]
    assert match.teams(erased)

    api.call("DELETE", f"/users/{erased}")

    assert api.request("GET", f"{match.path}/users/{erased}/teams").status_code == 404
    assert (Entry.objects.count(), api.get(match.path)["entrants"]) == (1, 1)


@pytest.fixture
def run_import(api, tmp_path):
    api.call("POST", "/users/import", raw="userId\nann\nbob\n", content_type="text/csv")

    def run(match_id, text):
        path, printed = tmp_path / "entries", io.StringIO()
        path.write_bytes(text.encode())
        call_command("import_entries", match_id, str(path), stdout=printed)
        return printed.getvalue().splitlines()

    return run


def json_lines(*objects):
    return "".join(json.dumps(item) + "\n" for item in objects)


@pytest.mark.parametrize(
    "text",
    [
        "userId,teamId,players\nann,1,a|b\nbob,1,c\nann,2,b|c\n",
        "\ufeffEntries\r\n\r\nUser ID;Team;Players\r\nann;1;a, b\r\nbob;1;c\r\nann;2;b|c|\r\n",
        'user_id,team_id,players\nann,1,"{a,b}"\nbob,1,[\'c\']\nann,2,"[""b"", ""c""]"\n',
        "userId,teamId,playerId\nann,1,a\nann,2,b\nbob,1,c\nann,1,b\nann,2,c\n",
        "userId,teamId,Player 1,Player 2\nann,1,a,b\nbob,1,c,\nann,2,b,c\n",
        json_lines(
            {"userId": "bob", "teamId": 1, "players": ["c"]},
            {
                "userId": "ann",
                "teams": [TEAM | {"players": ["a", "b"]}, {"teamId": 2, "players": ["b", "c"]}],
            },
        ),
    ],
    ids=["plain", "spreadsheet", "lists", "row a player", "column a player", "json lines"],
)
def test_every_layout_of_a_file_gives_the_same_teams(api, run_import, text):
    match = Match(api, {"ann": ["x", "y", "z"]})
    match.teams("ann")

    assert run_import(match.id, text) == [
        "2 entries, 3 teams, 0 withdrawn, 0 duplicates, 0 refused"
    ]
    assert players_by_team(match, "ann") == {"1": ["a", "b"], "2": ["b", "c"]}
    assert players_by_team(match, "bob") == {"1": ["c"]}


def test_a_file_reports_its_bad_rows_and_an_empty_cell_withdraws_nobody(api, run_import):
    match = Match(api, {"bob": ["x"]})
    rows = ["userId,teamId,players", "ann,1,a", "ann,1,b", "bob,1,", "eve,1,a", "ann,2,1.2E+11"]

    assert run_import(match.id, "\n".join(rows)) == [
        "Refused row 4, players: Is missing.",
        "Refused row 5, userId: No user has this id.",
        "Refused row 6, players: A spreadsheet has rounded this id. Format the column as text.",
        "1 entries, 1 teams, 0 withdrawn, 1 duplicates, 3 refused",
    ]
    assert players_by_team(match, "ann") == {"1": ["b"]}
    assert players_by_team(match, "bob") == {"1": ["x"]}


def test_a_file_withdraws_and_leaves_out_whoever_is_erased_meanwhile(api, run_import, monkeypatch):
    match, store = Match(api, {"ann": ["x"]}), entries.store

    def erase_and_store(*arguments):
        api.call("DELETE", "/users/bob")
        return store(*arguments)

    monkeypatch.setattr(entries, "store", erase_and_store)
    people = [("ann", [TEAM]), ("bob", [TEAM]), ("ann", [])]
    text = json_lines(*({"userId": user, "teams": teams} for user, teams in people))

    assert run_import(match.id, text) == [
        "Refused row 2, userId: No user has this id.",
        "0 entries, 0 teams, 1 withdrawn, 1 duplicates, 1 refused",
    ]
    assert (Entry.objects.count(), api.get(match.path)["entrants"]) == (0, 0)


def test_spaces_separate_ids_and_never_cut_a_name_in_two(api, run_import):
    match = Match(api)
    text = "userId,teamId,players\nann,1,p1 p2\nann,2,De Bruyne|\nann,3,De Bruyne\n"

    assert run_import(match.id, text)[0].startswith("Refused row 4, players: This may be one name")
    assert players_by_team(match, "ann") == {"1": ["p1", "p2"], "2": ["De Bruyne"]}


def test_a_file_is_refused_for_an_unknown_or_started_match(api, run_import):
    match, text = Match(api), "userId,teamId,players\nann,1,a\n"
    match.start_in(-1)

    with pytest.raises(CommandError, match="No match has the id 'typo'"):
        run_import("typo", text)
    with pytest.raises(CommandError, match="the match has started"):
        run_import(match.id, text)
