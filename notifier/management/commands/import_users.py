from collections.abc import Iterator, Mapping
from typing import Any

from notifier.imports.command import ImportCommand
from notifier.imports.files.rows import Refuse, Row
from notifier.imports.loading import people, users


class Command(ImportCommand):
    help = "Create or update users from a CSV or JSON Lines file. Repeating it is safe."
    columns = people.COLUMNS

    def load(self, rows: Iterator[Row], refuse: Refuse, **options: Any) -> Mapping[str, int]:
        return users.load(rows, refuse)._asdict()
