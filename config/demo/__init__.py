"""`make run`'s demo. It uses only the public API, and believes only what the sandbox received."""

from typing import Any

from django.conf import settings
from requests import RequestException
from rich.console import Console
from rich.table import Table

from config.demo import campaign, digest, experiment, inbox, match_day, shop, singles, whatsapp
from config.demo.stage import Stage, Stuck


def play(status: dict[str, Any]) -> None:
    console = Console(highlight=False)
    if not status["sandboxUrl"]:
        console.print("The demo runs only against the sandbox, so it is skipped.")
        return
    stage = Stage(status["url"], status["apiKey"], status["sandboxUrl"], console)
    summary = Table("Sent", "The sandbox received", title="Demo summary", title_justify="left")
    scenes = [singles.play, whatsapp.play, shop.play, digest.play, inbox.play, match_day.play]
    if settings.NOTIFIER_APPROVAL_ABOVE is None:
        scenes += [experiment.play, campaign.play]
    else:
        console.print("The demo's campaigns are skipped, since they would need approval.")
    for scene in scenes:
        try:
            for row in scene(stage):
                summary.add_row(*row)
        except (Stuck, RequestException) as error:
            console.print(summary)
            console.print(f"The demo stopped early. {error}", markup=False)
            return
    console.print(summary)
