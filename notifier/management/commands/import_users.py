from collections.abc import Iterator, Mapping
from typing import Any

from notifier.imports import people, users
from notifier.imports.command import ImportCommand
from notifier.imports.rows import Refuse, Row


class Command(ImportCommand):
    help = "Create or update users from a CSV or JSON Lines file. Repeating it is safe."
    columns = people.COLUMNS

    def load(self, rows: Iterator[Row], refuse: Refuse, **options: Any) -> Mapping[str, int]:
        return users.load(rows, refuse)._asdict()
