"""Finds out how a file's text is encoded, or what the file is if it is not text."""

import codecs
import re
from typing import IO

import charset_normalizer

from notifier.imports.files.rows import Unreadable

# Stands for bytes that cannot be decoded, so that only their row is refused.
UNDECODABLE = "\udcff"
MARK_ERRORS = "notifier.mark"

_BLOCK = 1 << 20
_SAMPLE_BYTES = 65_536
_SAVE_AS = "Save it as “CSV UTF-8”"
_NOT_TEXT = {
    rb"PK\x03\x04.*(xl/|\[Content_Types\])": f"an Excel workbook (.xlsx). {_SAVE_AS}",
    rb"PK\x03\x04.*opendocument": f"an OpenDocument file (.ods). {_SAVE_AS}",
    rb"PK\x03\x04": "a ZIP archive or a Numbers file. Unpack it, or export it as CSV",
    rb"\xd0\xcf\x11\xe0": f"an Excel workbook (.xls). {_SAVE_AS}",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed. Unpack it first",
    rb"%PDF-": "a PDF. Export the table as CSV",
    rb"PAR1\x15": "a Parquet file. Export it as CSV",
    rb"SQLite format 3": "an SQLite database. Export the table as CSV",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image. Export the table as CSV",
    rb"\{\\rtf": "rich text (.rtf). Save it as plain text",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": f"HTML or XML. {_SAVE_AS}",
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# A word that is cut short keeps the rest of its last UTF-8 character.
_HIGH_BYTES = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,200}[\x80-\xbf]{0,3}")
# What text in another encoding looks like when it is read as a Western one.
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7fÀ-ÿŒœŠšŽž\xa0‘’„“”–—…•·€£¥«»°ºª®™©¡¿´§½]"
    r"|[a-z][À-ÖØ-ÞŒŠŽ]|[£¥][a-z]|[a-z][¿¡][a-z]|[^\x00-\x7f]{4}"
)

codecs.register_error(MARK_ERRORS, lambda error: (UNDECODABLE, error.end))  # type: ignore[attr-defined]


def detect(file: IO[bytes], declared: str = "") -> str:
    """The codec to read with. A byte-order mark beats what the sender declared."""
    file.seek(0)
    start = file.read(4096)
    for signature, what in _NOT_TEXT.items():
        if re.match(signature, start, re.DOTALL):
            raise Unreadable(f"This file is {what}.")
    for mark, codec in _MARKS.items():
        if start.startswith(mark):
            return codec
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 5 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", start)) > 4 + len(start) / 20:
        raise Unreadable("This file is not text. Send CSV or JSON Lines.")
    # HTTP clients declare UTF-8 or Latin-1 without looking at the file.
    if declared and (codec := _look_up(declared)) not in ("utf-8", "ascii", "iso8859-1"):
        return codec
    sample = _sample_if_not_utf8(file)
    return _guess(sample) if sample else "utf-8"


def _look_up(name: str) -> str:
    try:
        b"user".decode(name, MARK_ERRORS)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise Unreadable(f"No encoding is called {name[:40]}. Try cp1252 or utf-8.") from None


def _sample_if_not_utf8(file: IO[bytes]) -> list[bytes]:
    """Words with bytes beyond ASCII, unless most of those are UTF-8. They may come very late."""
    file.seek(0)
    words: list[bytes] = []
    while sum(map(len, words)) < _SAMPLE_BYTES and (block := file.read(_BLOCK)):
        if not block.isascii():
            words += _HIGH_BYTES.findall(block + file.readline(_BLOCK))
    broken = sum("\ufffd" in word.decode(errors="replace") for word in words)
    return words if broken > len(words) / 2 else []


def _guess(words: list[bytes]) -> str:
    for codec in ("cp1252", "mac-roman"):
        odd = sum(bool(_NOT_WESTERN.search(word.decode(codec, "replace"))) for word in words)
        if odd <= len(words) / 20:
            return codec
    likely = charset_normalizer.from_bytes(b" ".join(words)).best()
    example = likely.encoding if likely and len(words) > 20 else "cp1250, cp1251 or shift_jis"
    raise Unreadable(
        f"This file is neither UTF-8 nor Western European. {_SAVE_AS}, "
        f"or name its encoding, which may be {example}.",
        "unknown_encoding",
    )
