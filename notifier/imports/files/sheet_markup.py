"""Finds in a sheet's XML what calamine does not tell.

It gives an error, a formula without a result and the rest of a merged cell all as empty, and a
hidden row as any other. Rows and columns count from 1.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple
from xml.parsers import expat
from zipfile import ZipFile

_CHUNK_BYTES = 1 << 18
_MAX_DEPTH = 100
_TRUE = ("1", "true")
_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]{1,7})")

# Parsing takes longer than the import, so only a sheet that shows one of these signs is parsed.
# They are apart because a pattern that starts with fixed text is searched for far faster.
_XLSX_SIGNS = (
    *(rb"hidden=.[1t]", rb"mergeCell", rb'="e"', rb"='e'", rb":f[ >]"),
    rb"<f\b(?:[^<>]*+(?<=/)>|[^<]*+</f>)(?!<v>(?!0<)[^<])",
)
_ODS_SIGNS = (rb"visibility=", rb"rows-spanned=.(?!1\b)", rb"formula=", rb"value-type=.error")


class Hidden(NamedTuple):
    rows: range


class Merged(NamedTuple):
    """A cell that is merged with the one below."""

    row: int
    column: int


class Valueless(NamedTuple):
    """A cell that holds an error, or else a formula with no saved result."""

    row: int
    column: int
    error: str = ""


Finding = Hidden | Merged | Valueless


class _Tag(NamedTuple):
    # Without a namespace's prefix. An end tag starts with a slash.
    name: str
    attributes: dict[str, str]
    # For an end tag, the text just before it.
    text: str = ""

    def get(self, name: str, default: str = "") -> str:
        """Return an attribute, whatever its prefix."""
        found = (value for key, value in self.attributes.items() if key.endswith(f":{name}"))
        return self.attributes.get(name) or next(found, default)


def findings(archive: ZipFile, sheet: str) -> Iterator[Finding]:
    if "xl/workbook.xml" in archive.namelist():
        return _in_xlsx(archive, sheet)
    return _in_ods(archive, sheet)


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column:
        column, last = divmod(column - 1, 26)
        letters = chr(ord("A") + last) + letters
    return f"{letters}{row}"


def _position(reference: str) -> tuple[int, int]:
    if not (found := _REFERENCE.fullmatch(reference.upper())):
        raise ValueError("A cell's reference is malformed.")
    places = enumerate(reversed(found[1]))
    return int(found[2]), sum((ord(letter) - ord("A") + 1) * 26**n for n, letter in places)


def _in_xlsx(archive: ZipFile, sheet: str) -> Iterator[Finding]:
    part, is_calculated = _xlsx_part(archive, sheet)
    if not _shows_any(archive, part, _XLSX_SIGNS):
        return
    row = column = 0
    kind, value, has_formula = "", "", False
    for tag in _tags(archive, part):
        match tag.name:
            case "row":
                row, column = int(tag.attributes.get("r", row + 1)), 0
                if tag.attributes.get("hidden") in _TRUE:
                    yield Hidden(range(row, row + 1))
            case "c":
                reference = tag.attributes.get("r")
                row, column = _position(reference) if reference else (row, column + 1)
                kind, value, has_formula = tag.attributes.get("t", "n"), "", False
            case "f":
                has_formula = True
            case "/v":
                value = tag.text
            case "/c" if kind == "e":
                yield Valueless(row, column, value or "an error")
            # A program that writes formulas leaves their results out, or puts 0 for each.
            case "/c" if has_formula and kind == "n":
                if not value or (value == "0" and not is_calculated):
                    yield Valueless(row, column)
            case "mergeCell":
                corners = list(map(_position, tag.get("ref").split(":")))
                if corners[-1][0] > corners[0][0]:
                    yield Merged(*corners[0])


def _xlsx_part(archive: ZipFile, sheet: str) -> tuple[str, bool]:
    """Return where a sheet lies, and whether a spreadsheet has calculated the workbook."""
    relation, is_calculated = "", True
    for tag in _tags(archive, "xl/workbook.xml"):
        if tag.name == "sheet" and tag.get("name") == sheet:
            relation = tag.get("id")
        elif tag.name == "calcPr":
            is_calculated = tag.get("fullCalcOnLoad") not in _TRUE
    for tag in _tags(archive, "xl/_rels/workbook.xml.rels"):
        if tag.name == "Relationship" and tag.get("Id") == relation:
            path = posixpath.normpath(posixpath.join("/xl", tag.get("Target")))
            return path.lstrip("/"), is_calculated
    raise ValueError("The sheet has no part.")


def _in_ods(archive: ZipFile, sheet: str) -> Iterator[Finding]:
    if not _shows_any(archive, "content.xml", _ODS_SIGNS):
        return
    is_in_sheet = is_error = lacks_result = False
    row = column = next_row = next_column = 1
    for tag in _tags(archive, "content.xml"):
        match tag.name:
            case "table":
                is_in_sheet = tag.get("name") == sheet
            case "table-row" if is_in_sheet:
                row, next_column = next_row, 1
                next_row += max(int(tag.get("number-rows-repeated", "1")), 1)
                if tag.get("visibility", "visible") != "visible":
                    yield Hidden(range(row, next_row))
            case "table-cell" | "covered-table-cell" if is_in_sheet:
                column = next_column
                next_column += int(tag.get("number-columns-repeated", "1"))
                is_error = tag.attributes.get("calcext:value-type") == "error"
                if int(tag.get("number-rows-spanned", "1")) > 1:
                    yield Merged(row, column)
                # A result of empty text may have no type either, but it has a paragraph.
                lacks_result = bool(tag.get("formula")) and not tag.get("value-type")
            case "/p" if is_in_sheet:
                lacks_result = False
                if is_error:
                    yield Valueless(row, column, tag.text or "an error")
            case "/table-cell" if is_in_sheet and lacks_result:
                yield Valueless(row, column)


def _shows_any(archive: ZipFile, part: str, signs: Iterable[bytes]) -> bool:
    with archive.open(part) as file:
        rest = b""
        while chunk := file.read(_CHUNK_BYTES):
            # Each piece ends with a row, so that no cell is cut in two.
            rows, end, rest = (rest + chunk).rpartition(b"row>")
            if len(rest) > _CHUNK_BYTES or any(re.search(sign, rows + end) for sign in signs):
                return True
    return any(re.search(sign, rest) for sign in signs)


def _tags(archive: ZipFile, part: str) -> Iterator[_Tag]:
    """Yield a part's start and end tags. Unlike a tree, this takes constant memory."""
    tags: list[_Tag] = []
    text, depth = "", 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal text, depth
        text, depth = "", depth + 1
        if depth > _MAX_DEPTH:
            raise ValueError("The XML nests too deeply.")
        tags.append(_Tag(name.rpartition(":")[2], attributes))

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        tags.append(_Tag(f"/{name.rpartition(':')[2]}", {}, text))

    def keep(piece: str) -> None:
        nonlocal text
        text = (text + piece)[:40]

    def refuse_doctype(*_: object) -> None:
        raise ValueError("The XML has a document type, whose entities could grow without bound.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = keep, refuse_doctype
    with archive.open(part) as file:
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            parser.Parse(chunk)
            yield from tags
            tags.clear()
