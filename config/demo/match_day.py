"""A match's day: a reminder, an alert, a late change to the lineup, and a goal."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from config.demo.stage import Stage, SummaryLine

ENTRANTS = 20_000
_NAME = "Harbour City v Riverside"
# Everyone picks from the expected elevens, and one player of those is then left out.
_SIDES = {
    name: [f"{name.split()[0].lower()}-{number}" for number in range(1, 12)]
    for name in _NAME.split(" v ")
}
_LEFT_OUT, _STAND_IN = "riverside-7", "riverside-12"
_NAMES = {_LEFT_OUT: "Riverside's No. 7"}
_GOAL = {
    "priority": "transactional",
    "channels": ["push"],
    "ttlSeconds": 120,
    "templates": {"en": {"push": {"title": "Goal!", "body": "{{ scorer }} makes it {{ score }}."}}},
}


def play(stage: Stage) -> Iterator[SummaryLine]:
    path = f"/matches/demo-{stage.run}"
    squad = [player for side in _SIDES.values() for player in side]
    teams = {f"fan-{stage.run}-{n}": random.sample(squad, 11) for n in range(ENTRANTS)}
    with stage.console.status(f"Entering {ENTRANTS:,} generated fans for {_NAME}"):
        _enter(stage, path, teams)

    before = stage.sandbox("stats")["fcm"]
    starts_at = datetime.now(UTC) + timedelta(minutes=30)
    match = {"name": _NAME, "startsAt": starts_at.isoformat(), "windowSeconds": 5}
    stage.call("PUT", path, match)
    after = _follow(stage, "Reminding", ENTRANTS, before)
    pushes, devices = (after[count] - before[count] for count in ("taken", "addresses"))
    yield f"A reminder to {ENTRANTS:,} entrants", f"{pushes:,} pushes, on {devices:,} devices"

    sides = [
        {"name": name, "playing": [_STAND_IN if p == _LEFT_OUT else p for p in players]}
        for name, players in _SIDES.items()
    ]
    affected = sum(_LEFT_OUT in team for team in teams.values())
    stage.call("PUT", f"{path}/lineup", {"sides": sides, "names": _NAMES})
    yield (
        f"A lineup without a player whom {affected:,} picked",
        _heard(stage, "Alerting", affected, after),
    )

    before = stage.sandbox("stats")["fcm"]
    sides = [{"name": name, "playing": players} for name, players in _SIDES.items()]
    stage.call("PUT", f"{path}/lineup", {"sides": sides, "names": _NAMES})
    yield "A late change", _heard(stage, "Gathering changes, then correcting", affected, before)

    yield _score(stage, list(teams))


def _score(stage: Stage, fans: list[str]) -> SummaryLine:
    topics = {f"harbour-{stage.run}": fans[:2000], f"riverside-{stage.run}": fans[1000:3000]}
    for topic, followers in topics.items():
        stage.call("POST", f"/topics/{topic}/followers", {"add": followers})
    stage.call("PUT", "/types/demo_goal", _GOAL)
    before, people = stage.sandbox("stats")["fcm"], len(set[str]().union(*topics.values()))
    goal = {"type": "demo_goal", "data": {"scorer": _NAMES[_LEFT_OUT], "score": "0-1"}}
    stage.call("POST", "/broadcasts", goal | {"topics": list(topics), "idempotencyKey": stage.run})
    heard = _heard(stage, "Broadcasting", people, before)
    return f"A goal, to {people:,} who follow either side or both", heard


def _heard(stage: Stage, title: str, expected: int, before: dict[str, int]) -> str:
    pushes = _follow(stage, title, expected, before)["taken"] - before["taken"]
    text = stage.sandbox("messages", provider="fcm", limit=1)[0]["body"]
    return f"{pushes:,} pushes: “{text}”"


def _enter(stage: Stage, path: str, teams: dict[str, list[str]]) -> None:
    rows = "".join(f"{fan},{fan}-phone\n" for fan in teams)
    stage.call("POST", "/users/import", csv=f"userId,pushToken\n{rows}")
    stage.call("PUT", path, {"name": _NAME, "startsAt": None})
    entries = [
        {"userId": fan, "teams": [{"teamId": "1", "players": team}]} for fan, team in teams.items()
    ]
    for start in range(0, len(entries), 10_000):
        stage.call("POST", f"{path}/entries", {"entries": entries[start : start + 10_000]})


def _follow(stage: Stage, title: str, pushes: int, before: dict[str, int]) -> dict[str, int]:
    """Wait for so many more pushes, and return the stand-in's figures then."""
    stage.follow(title, pushes, lambda: stage.sandbox("stats")["fcm"]["taken"] - before["taken"])
    return stage.sandbox("stats")["fcm"]
