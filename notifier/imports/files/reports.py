"""Refused rows as a CSV file in which text stays text."""

import csv
import io
from collections.abc import Iterable

# The mark makes Excel read the file as UTF-8.
HEADER = "\ufeffrow,field,error,value\r\n"

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_line(cells: Iterable[object]) -> str:
    """Return one line of CSV, in which no string is taken for a formula, a number or a date."""
    line = io.StringIO()
    guarded = (as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(guarded)
    return line.getvalue()


def as_text(cell: str) -> str:
    start = cell.lstrip()[:1]
    risky = start in _FORMULA_STARTS or start.isdigit() or cell.startswith(("\t", "\r"))
    return f"'{cell}" if risky else cell
