from typing import Any

from django.core.management import BaseCommand, CommandError

from notifier import rounds


class Command(BaseCommand):
    help = "Run one round of housekeeping now, as beat does every ten minutes."

    def handle(self, **_: Any) -> None:
        if not rounds.tidy():
            raise CommandError("A step failed. The log above says which.")
