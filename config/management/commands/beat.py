from typing import Any

from django.core.management import BaseCommand

from config.processes import run_beat


class Command(BaseCommand):
    help = "Start the periodic tasks. Running two is safe."

    def handle(self, **_: Any) -> None:
        run_beat()
