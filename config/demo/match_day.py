"""A reminder to everyone who has entered a match, then an alert that names an absent player."""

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


def play(stage: Stage) -> Iterator[SummaryLine]:
    path = f"/matches/demo-{stage.run}"
    squad = [player for side in _SIDES.values() for player in side]
    teams = {f"fan-{stage.run}-{n}": random.sample(squad, 11) for n in range(ENTRANTS)}
    with stage.console.status(f"Entering {ENTRANTS:,} generated fans for {_NAME}"):
        _enter(stage, path, teams)

    before = stage.sandbox("stats")["fcm"]
    starts_at = datetime.now(UTC) + timedelta(minutes=30)
    match = {"name": _NAME, "startsAt": starts_at.isoformat(), "windowSeconds": 5}
    stage.call("PUT", path, match | {"followChanges": True})
    after = _follow(stage, "Reminding", ENTRANTS, before)
    pushes, devices = (after[count] - before[count] for count in ("taken", "addresses"))
    yield f"A reminder to {ENTRANTS:,} entrants", f"{pushes:,} pushes, on {devices:,} devices"

    sides = [
        {"name": name, "playing": [_STAND_IN if p == _LEFT_OUT else p for p in players]}
        for name, players in _SIDES.items()
    ]
    affected = sum(_LEFT_OUT in team for team in teams.values())
    stage.call("PUT", f"{path}/lineup", {"sides": sides, "names": _NAMES})
    alerts = _follow(stage, "Alerting", affected, after)["taken"] - after["taken"]
    text = stage.sandbox("messages", provider="fcm", limit=1)[0]["body"]
    yield f"A lineup without a player whom {affected:,} picked", f"{alerts:,} alerts: “{text}”"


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
