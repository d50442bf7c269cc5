from typing import Any

from django.core.management import BaseCommand

from notifier.models import Restore
from notifier.restores import detection, reports


class Command(BaseCommand):
    help = "Make a restored database safe to use, unless Notifier has already noticed the restore."

    def handle(self, **_: Any) -> None:
        # Connecting may be enough to notice it, so the report is of the latest either way.
        if not detection.declare():
            self.stdout.write("This restore has been dealt with.")
        for sentence in reports.sentences(Restore.objects.latest("pk")):
            self.stdout.write(sentence)
