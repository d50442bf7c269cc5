"""The base of the commands that import a file: progress bar, refused rows and errors."""

import gc
import shutil
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

from django.core.management import BaseCommand, CommandError
from django.db import OperationalError
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from notifier.errors import Refusal
from notifier.imports.files import reports
from notifier.imports.files.rows import Columns, Refuse, Refused, Row
from notifier.imports.files.tables import Table
from notifier.imports.loading import leavers

SHOWN_REFUSALS = 20


class ImportCommand(BaseCommand):
    columns: Columns
    # They load the whole site, which takes as long as 20,000 rows.
    requires_system_checks = ()

    def load(self, rows: Iterator[Row], refuse: Refuse, **options: Any) -> Mapping[str, int]:
        """Save the rows, and return the counts to print. `options` has the table's `note`."""
        raise NotImplementedError

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", type=Path, help="CSV, JSON Lines, .xlsx or .ods; - for standard input"
        )
        parser.add_argument("--encoding", default="", help="by default it is detected")
        parser.add_argument(
            "--refused", type=Path, metavar="CSV", help="write every refused row to this file"
        )

    def handle(self, *, file: Path, encoding: str, refused: Path | None, **options: Any) -> None:
        # A batch is many small objects, which the collector would go through again and again.
        gc.set_threshold(100_000)
        # PostgreSQL idles whenever the saving thread waits for the reading one to take turns.
        sys.setswitchinterval(0.0002)
        self._refused = 0
        self._shown: list[Refused] = []
        self._refusing = Lock()
        self._report: IO[str] | None = None
        try:
            with ExitStack() as stack:
                source = _open(file, stack)
                table = Table(source, self.columns, self._refuse, encoding=encoding)
                if refused:
                    self._report = stack.enter_context(_open_report(refused, file))
                self._progress = stack.enter_context(_progress_bar())
                try:
                    counts = self.load(
                        self._track(table, source), self._refuse, note=table.note, **options
                    )
                finally:
                    self._progress.stop()
                    self._list_faults()
        except OSError as error:
            raise CommandError(f"{error.filename or file}: {error.strerror}.") from None
        except Refusal as error:
            raise CommandError(error.detail) from None
        except OperationalError as error:
            cause = str(error).partition("\n")[0]
            raise CommandError(f"The database failed: {cause}. Run this again.") from None
        self._summarise(table.notes, counts, refused)

    def _track(self, table: Table, source: IO[bytes]) -> Iterator[Row]:
        size = source.seek(0, 2)
        task = self._progress.add_task("Importing", total=size)
        for count, row in enumerate(table.to_load()):
            if count % 2000 == 0:
                self._progress.update(task, completed=source.tell())
            yield row
        self._progress.update(task, completed=size)

    def _refuse(self, refused: Refused) -> None:
        with self._refusing:
            self._refused += 1
            if self._report:
                self._report.write(reports.csv_line(refused))
            if self._refused <= SHOWN_REFUSALS:
                self._shown.append(refused)

    def _list_faults(self) -> None:
        for refused in sorted(self._shown):
            place = ", ".join(filter(None, [f"row {refused.row}", refused.field]))
            self._say(f"Refused {place}: {refused.error}")

    def _summarise(self, notes: list[str], counts: Mapping[str, int], report: Path | None) -> None:
        for note in notes:
            self._say(note)
        totals = {**counts, "refused": self._refused}
        self._say(", ".join(f"{count:,} {name}" for name, count in totals.items()))
        if report and self._refused:
            self._say(f"The refused rows are in {report}.")
        elif self._refused > SHOWN_REFUSALS:
            self._say("To list every refused row, run this again with --refused refused.csv.")
        if self._refused and not leavers.saved_any(counts):
            raise CommandError("Every row was refused.")

    def _say(self, text: str) -> None:
        # It may quote the file, which must not get to steer the terminal.
        text = "".join(letter if letter.isprintable() else "?" for letter in text)
        codec = sys.stdout.encoding or "utf-8"
        self.stdout.write(text.encode(codec, "replace").decode(codec))


def _open(path: Path, stack: ExitStack) -> IO[bytes]:
    source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
    if source.seekable():
        return source
    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    return copy


def _open_report(path: Path, imported: Path) -> IO[str]:
    if path.exists() and imported.exists() and path.samefile(imported):
        raise CommandError("--refused names the file that is being imported.")
    report = path.open("w", encoding="utf-8", newline="")
    report.write(reports.HEADER)
    return report


def _progress_bar() -> Progress:
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
