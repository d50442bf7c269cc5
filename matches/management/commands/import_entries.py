from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from typing import Any

from django.core.management import CommandError

from matches import entry_checks, entry_files, schedule
from notifier.errors import Invalid, NotFound
from notifier.imports.command import ImportCommand
from notifier.imports.files.rows import Refuse, Row


class Command(ImportCommand):
    help = (
        "Replace users' teams for a match, from CSV (userId, teamId, players) or JSON Lines. "
        "Repeating it is safe."
    )
    columns = entry_files.COLUMNS

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("match", help="the match's id")
        super().add_arguments(parser)

    def load(self, rows: Iterator[Row], refuse: Refuse, **options: Any) -> Mapping[str, int]:
        try:
            match = schedule.get(entry_checks.identifier(options["match"], "match"))
        except (Invalid, NotFound):
            raise CommandError(
                f"No match has the id {options['match']!r}. Create it with PUT /matches/{{id}}."
            ) from None
        saving = self._progress.add_task("Saving", total=None, visible=False)

        def show(done: int, total: int) -> None:
            self._progress.update(saving, completed=done, total=total, visible=True)

        return vars(entry_files.load(match, rows, refuse, show))
