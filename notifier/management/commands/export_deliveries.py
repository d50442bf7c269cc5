from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import Error as DatabaseFault

from notifier.errors import Refusal
from notifier.exports import formats, pages


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("must be a date, such as 2027-03-14") from None


class Command(BaseCommand):
    help = "Write one day's deliveries to standard output, as JSON Lines."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("day", type=_day, metavar="DAY", help="in UTC, such as 2027-03-14")
        parser.add_argument("--csv", action="store_true", help="write CSV instead")

    def handle(self, *, day: date, csv: bool, **_: Any) -> None:
        format = formats.CSV if csv else formats.JSON_LINES
        try:
            # As bytes, so that it is UTF-8 whatever the terminal's encoding.
            self.stdout.buffer.writelines(format.write(pages.of_day(day)))
            self.stdout.flush()
        except Refusal as refusal:
            raise CommandError(refusal.detail) from None
        except (DatabaseFault, OSError) as error:
            raise CommandError(f"The export is incomplete: {error}") from None
