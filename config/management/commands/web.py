from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand
from django.db import connections

from config.management.arguments import count
from config.processes import run_site
from notifier.sending import allowlist


class Command(BaseCommand):
    help = "Serve the API and the admin."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--processes", type=count, default=2)
        parser.add_argument("--threads", type=count, default=4, help="in each process")

    def handle(self, *, host: str, port: int, processes: int, threads: int, **_: Any) -> None:
        allowlist.store_setting()
        # The site's processes are forked, and must not share a connection.
        connections.close_all()
        run_site(host, port, processes, threads)
