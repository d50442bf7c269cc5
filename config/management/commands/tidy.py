from typing import Any

from django.core.management import BaseCommand, CommandError

from notifier import cleanup


class Command(BaseCommand):
    help = "Remove what is too old to keep now, as beat does every ten minutes."

    def handle(self, **_: Any) -> None:
        if not cleanup.run():
            raise CommandError("A step failed. The log above says which.")
