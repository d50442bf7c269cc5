"""Recognises a person in text that is not tied to them by a key, so that an erasure can reach it.

Short texts are searched with a pattern. Reports, which may have millions of rows, are indexed by
marks: short hashes of whatever in them could be a user id or an address.
"""

import re
from collections.abc import Collection
from hashlib import sha256
from typing import Any

import phonenumbers
from django.db.models import F, Func, QuerySet, Value

from notifier import channels
from notifier.models import Recipient

ERASED = "[erased]"

# Reports are indexed by a phone number's end, which no country code or prefix changes.
_LAST_DIGITS = 8
_MOST_DIGITS = 15
_CELL_BREAKS = re.compile(r"""[,;\t|"'<>{}\[\]]""")
_NOT_DIGITS = re.compile(r"\D")
# What follows another country's code is another person's number.
_NOT_IN_MID_NUMBER = r"(?!(?<=\+\d{1,3}[ .-]\(?)[\d(])"
# More would make the pattern too complex for PostgreSQL.
_ADDRESSES_IN_PATTERN = 50


def mark(name: str) -> str:
    return sha256(name.strip().lower().encode(errors="replace")).hexdigest()[:16]


def marks_in(text: str) -> set[str]:
    """Return the hashes of a text, of its cells and words, and of the phone numbers among them."""
    return {mark(name) for name in _pieces(text)} | _ends(text)


def is_about_another(text: str, found_by: str, marks: Collection[str]) -> bool:
    """Return whether a text was found only by a number that ends as one of these people's does."""
    tails = (digits[start:] for digits in _numbers(text) for start in range(len(digits)))
    return found_by in _ends(text) and not any(mark(f"#{tail}") in marks for tail in tails)


def _pieces(text: str) -> set[str]:
    cells = _CELL_BREAKS.split(text)
    names = {text, *cells, *(word for cell in cells for word in cell.replace(":", " ").split())}
    return {name for name in names if name.strip()}


def _numbers(text: str) -> set[str]:
    numbers = (_NOT_DIGITS.sub("", piece)[-_MOST_DIGITS:] for piece in _pieces(text))
    return {digits for digits in numbers if len(digits) >= _LAST_DIGITS}


def _ends(text: str) -> set[str]:
    return {mark(f"+{digits[-_LAST_DIGITS:]}") for digits in _numbers(text)}


def _spellings(number: str) -> set[str]:
    """Return the digits that a stored number always ends in, as dialled from abroad and at home."""
    parsed = phonenumbers.parse(number)
    at_home = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
    found = {str(parsed.national_number), _NOT_DIGITS.sub("", at_home).lstrip("0")}
    # Fewer digits could as well be a ticket's number.
    end = number.lstrip("+")[-_LAST_DIGITS:]
    return {digits if len(digits) >= _LAST_DIGITS else end for digits in found}


def _number_pattern(number: str) -> str:
    spellings = sorted(_spellings(number))
    digits = "|".join(r"[ ().-]*".join(spelling) for spelling in spellings)
    # A short number's spelling takes in some of its country's code.
    before = number[1 : -min(map(len, spellings))]
    country = before[: len(str(phonenumbers.parse(number).country_code))]
    return rf"(?:\+ ?{country}|\()?[\d ().-]{{0,12}}(?:{digits})"


class Names:
    """The names that a person is known by: their user id, and every address that they have had."""

    def __init__(self, recipient: Recipient) -> None:
        self._user_id = recipient.user_id
        own = list(recipient.addresses.order_by("state", "-id").values_list("value", "kind"))
        self._tokens = [value for value, kind in own if kind not in channels.ONE_PER_PERSON]
        self.addresses = list(
            dict.fromkeys(value for value, kind in own if kind in channels.ONE_PER_PERSON)
        )

    @property
    def marks(self) -> list[str]:
        ends = (a if "@" in a else f"+{a[-_LAST_DIGITS:]}" for a in self.addresses)
        whole = (f"#{digits}" for a in self.addresses if "@" not in a for digits in _spellings(a))
        return sorted({mark(name) for name in (self._user_id, *self._tokens, *ends, *whole)})

    def redact(self, rows: QuerySet[Any], field: str) -> None:
        """Replace the person's names in a text column, and leave the words around them."""
        if names := self._pattern():
            whole = rf"(?<![\w@.+-])(?! ){_NOT_IN_MID_NUMBER}(?:{names})(?![\w@-])"
            blotted = Func(
                F(field), Value(whole), Value(ERASED), Value("gi"), function="regexp_replace"
            )
            # Rows are found without the lookarounds, which are slow in PostgreSQL.
            rows.filter(**{f"{field}__iregex": names}).update(**{field: blotted})

    def _pattern(self) -> str:
        names = [
            re.escape(a) if "@" in a else _number_pattern(a)
            for a in self.addresses[:_ADDRESSES_IN_PATTERN]
        ]
        # An id such as `12` or `admin` is more likely to be a ticket's number or an ordinary word.
        if len(self._user_id) >= 6 and not self._user_id.isalpha():
            names.append(re.escape(self._user_id))
        return "|".join(names)
