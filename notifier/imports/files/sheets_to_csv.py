"""A program that saves each visible sheet of a workbook as CSV, and prints where.

It has a process of its own because calamine lays out a sheet's whole rectangle before it can be
measured: two cells far apart take gigabytes, and a limit on memory aborts the process.
"""

import csv
import errno
import json
import resource
import sys
from contextlib import suppress
from datetime import time
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

TOO_LARGE = 3
# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15


def main(path: Path, max_cells: int, max_memory: int, max_output: int, max_seconds: int) -> int:
    limits = {
        resource.RLIMIT_AS: max_memory,
        resource.RLIMIT_FSIZE: max_output,
        resource.RLIMIT_CPU: max_seconds,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        # A stricter limit may be in force already.
        with suppress(ValueError):
            resource.setrlimit(kind, (limit, limit))
    saved: dict[str, str] = {}
    cells = written = 0
    try:
        workbook = CalamineWorkbook.from_path(path)
        for about in workbook.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible or about.typ != SheetTypeEnum.WorkSheet:
                continue
            sheet = workbook.get_sheet_by_name(about.name)
            if sheet.end is None:
                continue
            cells += (sheet.end[0] + 1) * (sheet.end[1] + 1)
            if cells > max_cells or written > max_output:
                return TOO_LARGE
            target = path.with_name(f"{len(saved)}.csv")
            written += _save(sheet, target)
            saved[about.name] = str(target)
    except MemoryError:
        return TOO_LARGE
    except (CalamineError, OSError) as error:
        # calamine has a far higher limit of its own.
        if "limit" in str(error).lower() or getattr(error, "errno", None) == errno.EFBIG:
            return TOO_LARGE
        raise
    print(json.dumps(saved))
    return 0


def _save(sheet: CalamineSheet, target: Path) -> int:
    with target.open("w", encoding="utf-8", newline="") as file:
        # calamine leaves out the empty columns on the left, and messages name cells by column.
        margin = [""] * (sheet.start[1] if sheet.start else 0)
        csv.writer(file).writerows([*margin, *map(_as_typed, row)] for row in sheet.iter_rows())
        return file.tell()


def _as_typed(cell: object) -> str:
    if isinstance(cell, str):
        # CSV's way to say that `12.000` is text, in which the point may mark thousands.
        is_like_a_number = "." in cell and cell.lstrip("+-").replace(".", "").isdigit()
        return f'="{cell}"' if is_like_a_number else cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        # The exponent lets the checks of ids and phone numbers see that digits were lost.
        return f"{cell:.15g}" if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"
    if isinstance(cell, time) and not cell.second:
        return cell.isoformat("minutes")
    return str(cell)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *map(int, sys.argv[2:])))
