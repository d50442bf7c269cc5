from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from notifier.models import Restore
from notifier.notifications import stopping
from notifier.restores import detection, reports


class Command(BaseCommand):
    help = "Make a restored database safe to use, unless Notifier has already noticed the restore."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--release",
            action="store_true",
            help="the lost opt-outs and blocks are back: let marketing go again",
        )

    def handle(self, *, release: bool, **_: Any) -> None:
        if release:
            if not Restore.objects.exists():
                raise CommandError("No restore has been noticed, so no marketing is held.")
            stopping.release_marketing(author="The command line")
            self.stdout.write(
                "Marketing is released. Resume each paused campaign that should go on."
            )
            return
        # Connecting may be enough to notice it, so the report is of the latest either way.
        if not detection.declare():
            self.stdout.write("This restore has been dealt with.")
        for sentence in reports.sentences(Restore.objects.latest("pk")):
            self.stdout.write(sentence)
