import sys
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from notifier.api import type_files


class Command(BaseCommand):
    help = "Write types and layouts to files, or save them from files."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["export", "apply"])
        parser.add_argument("folder", type=Path, metavar="DIR")
        parser.add_argument(
            "--check",
            action="store_true",
            help="with apply: save nothing, and exit 1 on a difference",
        )

    def handle(self, *, action: str, folder: Path, check: bool, **_: Any) -> None:
        if action == "export" and check:
            raise CommandError("--check goes with apply.")
        try:
            if action == "export":
                self.stdout.write(f"Wrote {type_files.export(folder)} files to {folder}.")
            else:
                self._apply(folder, check)
        except (type_files.Refused, OSError) as error:
            raise CommandError(f"Nothing was saved.\n{error}", returncode=2) from None

    def _apply(self, folder: Path, check: bool) -> None:
        differences = type_files.apply(folder, author="notifier types apply", check_only=check)
        self.stdout.write(differences, ending="")
        if others := type_files.without_files(folder):
            self.stdout.write(f"Left alone, since they have no file: {', '.join(others)}")
        if not differences:
            self.stdout.write("The files and Notifier agree.")
        elif check:
            sys.exit(1)
        else:
            self.stdout.write("Saved.")
