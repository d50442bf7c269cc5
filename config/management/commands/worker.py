from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from config.management.arguments import count
from config.processes import run_worker
from notifier.runtime.pools import POOLS


class Command(BaseCommand):
    help = "Run the workers of one queue."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("queue", choices=POOLS)
        parser.add_argument(
            "--processes",
            type=count,
            help="default: the pool's usual number; a pool of threads gets that many times more",
        )

    def handle(self, *, queue: str, processes: int | None, **_: Any) -> None:
        run_worker(queue, processes)
