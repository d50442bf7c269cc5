"""Two pushes and a holdout, tried on a first wave. The rest get the one that wins."""

from collections.abc import Iterator
from typing import Any

from config.demo.stage import Stage, SummaryLine

SHOPPERS, FIRST_WAVE = 1500, 900
_TITLES = {"Plain": "New teas are in", "Offer": "A free sample with any order today"}
# The shoppers are made up, and so is their taste: this share of each group opens, and buys.
_HABITS = {"Plain": (0.10, 0.05), "Offer": (0.24, 0.16), None: (0, 0.03)}


def play(stage: Stage) -> Iterator[SummaryLine]:
    marker, shopped = f"tea-{stage.run}", dict[str, bool]()
    with stage.console.status(f"Trying two pushes on {FIRST_WAVE:,} generated shoppers"):
        rows = "".join(f"{marker}-{n},{marker}-{n}-phone,{marker}\n" for n in range(SHOPPERS))
        stage.call("POST", "/users/import", csv=f"userId,pushToken,segment\n{rows}")
        path = f"/campaigns/{stage.call('POST', '/campaigns', _draft(marker))['campaignId']}"
        stage.call("POST", f"{path}/start")
        results = _shop(stage, path, "paused", shopped)
        stage.call("POST", f"{path}/resume", {"variant": results["winner"]})
        _shop(stage, path, "finished", shopped)

    pushes = [push["title"] for push in stage.sandbox("messages", q=marker, limit=SHOPPERS)]
    received = " and ".join(f"{pushes.count(title):,} “{name}”" for name, title in _TITLES.items())
    yield f"An experiment on {SHOPPERS:,} simulated shoppers", f"{received}. {results['summary']}"


def _draft(marker: str) -> dict[str, Any]:
    body = "Assam, Darjeeling and Nilgiri, fresh from the estates."
    return {
        "name": "New teas: plain, or with an offer?",
        "channel": "push",
        "variants": [
            {"name": name, "templates": {"en": {"push": {"title": title, "body": body}}}}
            for name, title in _TITLES.items()
        ],
        "holdoutPercent": 20,
        "firstWave": FIRST_WAVE,
        "track": True,
        "goal": {"event": "purchase", "withinSeconds": 86_400},
        "audience": {"filter": [{"field": "segment", "op": "eq", "value": marker}]},
    }


def _shop(stage: Stage, path: str, state: str, shopped: dict[str, bool]) -> Any:
    """Report opens and purchases for those who have newly had their turn, and return the results.

    `shopped` says of everyone so far whether they bought.
    """
    stage.until(lambda: stage.call("GET", path)["state"] == state)
    new = [line for line in stage.lines(f"{path}/deliveries") if line["userId"] not in shopped]
    for variant, (opens, buys) in _HABITS.items():
        group = [line for line in new if line["variant"] == variant]
        for place, line in enumerate(group, 1):
            if place <= opens * len(group):
                opened = {"kind": "opened"}
                stage.call("POST", f"/notifications/{line['notificationId']}/events", opened)
            shopped[line["userId"]] = place <= buys * len(group)
            if shopped[line["userId"]]:
                stage.call("POST", f"/users/{line['userId']}/events", {"name": "purchase"})

    def counted() -> Any:
        results = stage.call("GET", path)["results"]
        converted = sum(row["converted"] for row in [*results["variants"], results["holdout"]])
        return converted == sum(shopped.values()) and results

    return stage.until(counted)
