from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from rich import progress

from notifier.errors import Refusal
from notifier.imports import tables, users


class Command(BaseCommand):
    help = "Create or update users from a CSV or JSON Lines file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **_: Any) -> None:
        try:
            with progress.open(file, "rb", description="Importing") as source:
                report = users.load(tables.read(source), self._show)
        except (OSError, Refusal) as error:
            raise CommandError(error) from None
        self.stdout.write(", ".join(f"{count:,} {name}" for name, count in vars(report).items()))

    def _show(self, refused: users.Refused) -> None:
        self.stdout.write(f"Refused row {refused.row}, {refused.field}: {refused.error}")
