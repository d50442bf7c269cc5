from typing import Any

from django.core.checks import Tags
from django.core.management import BaseCommand

from config.processes import run_beat


class Command(BaseCommand):
    help = "Start the periodic tasks. Running two is safe."
    # Other checks load the whole site, which beat has no use for.
    requires_system_checks = [Tags.models]

    def handle(self, **_: Any) -> None:
        run_beat()
