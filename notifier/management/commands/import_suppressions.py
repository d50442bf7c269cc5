from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from typing import Any

from notifier.imports.command import ImportCommand
from notifier.imports.files.rows import Refuse, Row
from notifier.imports.loading import suppressed


class Command(ImportCommand):
    help = "Suppress the addresses in a file (address, cause). Repeating it is safe."
    columns = suppressed.COLUMNS

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--cause", choices=suppressed.CAUSES, help="for rows that give none")

    def load(self, rows: Iterator[Row], refuse: Refuse, **options: Any) -> Mapping[str, int]:
        return suppressed.load(rows, refuse, cause=options["cause"] or "")._asdict()
