"""Reads .xlsx and .ods workbooks, by way of CSV."""

import logging
import shutil
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import orjson

from notifier.imports.files import separated, sheet_checks, sheet_markup, sheets_to_csv
from notifier.imports.files.lines import Lines
from notifier.imports.files.rows import SAVE_AS, Columns, Refuse, Row, Unreadable

logger = logging.getLogger(__name__)

SIGNATURE = b"PK\x03\x04"
MAX_UNPACKED_BYTES = 200 << 20
MAX_CELLS = 5_000_000
MAX_SECONDS = 120
# Room for Python and for a sheet of MAX_CELLS. What the cells hold comes on top.
_BASE_MEMORY_BYTES = 300 << 20

_MAIN_PARTS = {"xl/workbook.xml": ".xlsx", "content.xml": ".ods"}
_DAMAGED = (
    "This file is a ZIP archive, a Numbers file, or a damaged Excel workbook (.xlsx) or .ods. "
    f"{SAVE_AS}."
)


def read(file: IO[bytes], columns: Columns, refuse: Refuse, notes: list[str]) -> Iterator[Row]:
    """Yield the rows of the one visible sheet that has the header."""
    with TemporaryDirectory() as folder:
        sheets = _convert(file, Path(folder))
        name = _choose(sheets, columns)
        sheet_checks.check(sheets[name], _findings(file, name), columns, notes)
        with sheets[name].open(encoding="utf-8") as text:
            yield from separated.read(Lines(text), columns, refuse, notes)


def _findings(file: IO[bytes], sheet: str) -> Iterator[sheet_markup.Finding]:
    try:
        with ZipFile(file) as archive:
            yield from sheet_markup.findings(archive, sheet)
    except (BadZipFile, ExpatError, LookupError, ValueError, zlib.error):
        raise Unreadable(_DAMAGED) from None


def _convert(file: IO[bytes], folder: Path) -> dict[str, Path]:
    """Convert a workbook, and return the CSV file of each sheet that is not empty, by name."""
    suffix, unpacked = _look_inside(file)
    workbook = folder / f"workbook{suffix}"
    file.seek(0)
    with workbook.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    limits = (MAX_CELLS, _BASE_MEMORY_BYTES + 4 * unpacked, MAX_UNPACKED_BYTES, MAX_SECONDS)
    command = [sys.executable, "-P", sheets_to_csv.__file__, str(workbook), *map(str, limits)]
    done = subprocess.run(command, capture_output=True, check=False)
    # A signal is how the limits on memory and time end it.
    if done.returncode == sheets_to_csv.TOO_LARGE or done.returncode < 0:
        raise _too_large(
            f"A workbook's sheets may span {MAX_CELLS:,} cells, from A1 to the furthest that is "
            f"filled, and hold {MAX_UNPACKED_BYTES >> 20} MB of text"
        )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        logger.warning("A workbook could not be converted: %.200s", cause)
        raise Unreadable(_DAMAGED)
    return {name: Path(path) for name, path in orjson.loads(done.stdout).items()}


def _look_inside(file: IO[bytes]) -> tuple[str, int]:
    """Return the workbook's kind, as a suffix, and its unpacked size."""
    try:
        with ZipFile(file) as archive:
            sizes = [(part.filename, part.file_size) for part in archive.infolist()]
    except (BadZipFile, NotImplementedError, ValueError, OSError):
        raise Unreadable(_DAMAGED) from None
    suffix = next((_MAIN_PARTS[name] for name, _ in sizes if name in _MAIN_PARTS), None)
    if suffix is None:
        raise Unreadable(_DAMAGED)
    if (unpacked := sum(size for _, size in sizes)) > MAX_UNPACKED_BYTES:
        raise _too_large(f"A workbook may take {MAX_UNPACKED_BYTES >> 20} MB once it is unpacked")
    return suffix, unpacked


def _choose(sheets: dict[str, Path], columns: Columns) -> str:
    if not sheets:
        raise Unreadable("The workbook is empty.", "no_rows")
    tables = [name for name, path in sheets.items() if _has_header(path, columns)]
    if len(tables) > 1:
        raise Unreadable(
            f"The sheets “{tables[0]}” and “{tables[1]}” both have a {columns.required[0]} column. "
            "Hide or delete all but the one to import.",
            "several_sheets",
        )
    # Without any, reading the first says what its header lacks.
    return next(iter(tables or sheets))


def _has_header(path: Path, columns: Columns) -> bool:
    with path.open(encoding="utf-8") as text:
        try:
            separated.find_header(Lines(text), columns)
        except Unreadable:
            return False
    return True


def _too_large(limit: str) -> Unreadable:
    return Unreadable(f"{limit}. {SAVE_AS}, which may be of any size.", "workbook_too_large")
