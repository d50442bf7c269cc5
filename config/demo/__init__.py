"""`make run`'s demo. It uses only the public API, and believes only what the sandbox received."""

from typing import Any

from rich.console import Console
from rich.table import Table

from config.demo import campaign, digest, experiment, inbox, match_day, shop, singles, whatsapp
from config.demo.stage import Stage


def play(status: dict[str, Any]) -> None:
    console = Console(highlight=False)
    if not status["sandboxUrl"]:
        console.print("The demo runs only against the sandbox, so it is skipped.")
        return
    stage = Stage(status["url"], status["apiKey"], status["sandboxUrl"], console)
    summary = Table("Sent", "The sandbox received", title="Demo summary", title_justify="left")
    for scene in (
        singles.play,
        whatsapp.play,
        shop.play,
        digest.play,
        inbox.play,
        match_day.play,
        experiment.play,
        campaign.play,
    ):
        for row in scene(stage):
            summary.add_row(*row)
    console.print(summary)
