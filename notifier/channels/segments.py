"""How many parts carriers split an SMS into. Providers count and charge in these."""

from functools import lru_cache

_GSM = frozenset(
    "\n\r ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
    "!\"#$%&'()*+,-./:;<=>?@_¡£¤¥§¿ÄÅÆÇÉÑÖØÜßàäåæèéìñòöøùüΓΔΘΛΞΠΣΦΨΩ"
)
_GSM_ESCAPED = frozenset("^{}\\[]~€|\f")
_ALL_GSM = _GSM | _GSM_ESCAPED


def is_gsm(text: str) -> bool:
    return _ALL_GSM.issuperset(text)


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
