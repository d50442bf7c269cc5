"""A reminder to everyone who has entered a match."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from config.demo.stage import Row, Stage

ENTRANTS = 20_000
_PLAYERS = [f"{side}-{number}" for side in ("home", "away") for number in range(1, 16)]


def play(stage: Stage) -> Iterator[Row]:
    fans = [f"fan-{stage.run}-{number}" for number in range(ENTRANTS)]
    path, name = f"/matches/demo-{stage.run}", "Harbour City v Riverside"
    with stage.console.status(f"Entering {ENTRANTS:,} generated players for {name}"):
        rows = "".join(f"{fan},{fan}-phone\n" for fan in fans)
        stage.call("POST", "/users/import", csv=f"userId,pushToken\n{rows}")
        stage.call("PUT", path, {"name": name, "startsAt": None})
        for start in range(0, ENTRANTS, 10_000):
            entries = [
                {"userId": fan, "teams": [{"teamId": "1", "players": random.sample(_PLAYERS, 11)}]}
                for fan in fans[start : start + 10_000]
            ]
            stage.call("POST", f"{path}/entries", {"entries": entries})

    before = stage.sandbox("stats")["fcm"]
    starts_at = datetime.now(UTC) + timedelta(minutes=30)
    stage.call("PUT", path, {"name": name, "startsAt": starts_at.isoformat(), "windowSeconds": 5})
    stage.follow(
        "Reminding", ENTRANTS, lambda: stage.sandbox("stats")["fcm"]["taken"] - before["taken"]
    )
    after = stage.sandbox("stats")["fcm"]
    pushes, devices = (after[count] - before[count] for count in ("taken", "addresses"))
    yield f"A reminder to {ENTRANTS:,} entrants", f"{pushes:,} pushes, on {devices:,} devices"
