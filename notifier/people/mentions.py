"""Recognises a person in text that is not tied to them by a key, so that an erasure can reach it.

Short texts are searched with a pattern. Reports, which may have millions of rows, are indexed by
marks: short hashes of whatever in them could be a user id or an address.
"""

import re
from hashlib import sha256
from typing import Any

from django.db.models import F, Func, QuerySet, Value

from notifier import channels
from notifier.models import Recipient

ERASED = "[erased]"

# The end of a phone number is the same with or without its country's code and prefixes.
_LAST_DIGITS = 8
_CELL_BREAKS = re.compile(r"""[,;\t|"'<>{}\[\]]""")
_NOT_DIGITS = re.compile(r"\D")
# More would make the pattern too complex for PostgreSQL.
_ADDRESSES_IN_PATTERN = 50


def mark(name: str) -> str:
    return sha256(name.strip().lower().encode(errors="replace")).hexdigest()[:16]


def marks_in(text: str) -> set[str]:
    """Return the hashes of a text, of its cells and words, and of the phone numbers among them."""
    cells = _CELL_BREAKS.split(text)
    names = {text, *cells, *(word for cell in cells for word in cell.replace(":", " ").split())}
    numbers = {_NOT_DIGITS.sub("", name)[-_LAST_DIGITS:] for name in names}
    names |= {f"+{number}" for number in numbers if len(number) == _LAST_DIGITS}
    return {mark(name) for name in names if name.strip()}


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
        return sorted({mark(name) for name in (self._user_id, *self._tokens, *ends)})

    def redact(self, rows: QuerySet[Any], field: str) -> None:
        """Replace the person's names in a text column, and leave the words around them."""
        if names := self._pattern():
            whole = rf"(?<![\w@.+-])(?! )(?:{names})(?![\w@-])"
            blotted = Func(
                F(field), Value(whole), Value(ERASED), Value("gi"), function="regexp_replace"
            )
            # Rows are found without the lookarounds, which are slow in PostgreSQL.
            rows.filter(**{f"{field}__iregex": names}).update(**{field: blotted})

    def _pattern(self) -> str:
        names = [
            re.escape(a)
            if "@" in a
            else r"[+(]?[\d ().-]{0,12}" + r"[ ().-]*".join(a[-_LAST_DIGITS:])
            for a in self.addresses[:_ADDRESSES_IN_PATTERN]
        ]
        # An id such as `12` or `admin` is more likely to be a ticket's number or an ordinary word.
        if len(self._user_id) >= 6 and not self._user_id.isalpha():
            names.append(re.escape(self._user_id))
        return "|".join(names)
