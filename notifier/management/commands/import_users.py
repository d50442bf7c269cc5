from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from typing import Any

from notifier.imports.command import ImportCommand
from notifier.imports.files.rows import Refuse, Row
from notifier.imports.loading import people, users


class Command(ImportCommand):
    help = "Create or update users from a CSV or JSON Lines file. Repeating it is safe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--id-column", default="", metavar="HEADING", help="the column to use as the userId"
        )

    def handle(self, **options: Any) -> None:
        self.columns = people.columns(options["id_column"])
        super().handle(**options)

    def load(self, rows: Iterator[Row], refuse: Refuse, **options: Any) -> Mapping[str, int]:
        return users.load(rows, refuse, options["note"], author="command line").by_name()
