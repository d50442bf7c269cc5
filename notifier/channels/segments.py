"""How many parts carriers split an SMS into. Providers count and charge in these."""

import unicodedata
from functools import lru_cache

_GSM = frozenset(
    "\n\r ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
    "!\"#$%&'()*+,-./:;<=>?@_¡£¤¥§¿ÄÅÆÇÉÑÖØÜßàäåæèéìñòöøùüΓΔΘΛΞΠΣΦΨΩ"
)
_GSM_ESCAPED = frozenset("^{}\\[]~€|\f")
_ALL_GSM = _GSM | _GSM_ESCAPED
# Formatted times and amounts have these, and so does text pasted from a document.
_SPACES = str.maketrans(
    dict.fromkeys("\t\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " ")
    | dict.fromkeys("\u200b\u2060\ufeff", "")
)


def is_gsm(text: str) -> bool:
    return _ALL_GSM.issuperset(text)


def with_plain_spaces(text: str) -> str:
    """Replace look-alike spaces, if they alone would make it a Unicode message."""
    plain = text.translate(_SPACES) if "\t" in text or not text.isascii() else text
    return plain if plain is text or is_gsm(plain) else text


def forcing_unicode(text: str) -> list[str]:
    """Name each character that is not in the GSM alphabet, since some cannot be seen."""
    return [
        f"{char} (U+{ord(char):04X} {unicodedata.name(char, 'unnamed').lower()})"
        for char in dict.fromkeys(text.translate(_SPACES))
        if char not in _ALL_GSM
    ]


@lru_cache(maxsize=256)
def count_segments(text: str) -> int:
    if is_gsm(text):
        widths, alone, part = [1 + (char in _GSM_ESCAPED) for char in text], 160, 153
    else:
        widths, alone, part = [1 + (ord(char) > 0xFFFF) for char in text], 70, 67
    if sum(widths) <= alone:
        return 1
    segments, used = 1, 0
    for width in widths:
        # A character of two units is never split between parts.
        if used + width > part:
            segments, used = segments + 1, 0
        used += width
    return segments
