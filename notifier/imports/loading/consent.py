"""Warns when a file of people says to leave someone alone, and the import will not."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from notifier.imports.files.rows import Refused, Review, Row, squeeze
from notifier.imports.loading import opt_outs
from notifier.imports.loading.ids import IdSet

_SHOWN_ROWS = 5
_MAX_NAMES = 10_000
_MAX_WARNINGS = 10

_NO = frozenset({"false", "f", "no", "n", "0", "00", "off"})
_REFUSED = _NO | {"revoked", "withdrawn", "declined", "denied", "disabled"}
_NOTHING = _NO | {"", "none", "null", "never", "na", "subscribed", "active"}
_LEFT = re.compile(
    r"unsub|opt(ed)?out|(not|non|never)(subscri|opted|consent)|donot(e?mail|contact|send|text)"
    r"|(?<!soft)(?<!not)bounce|complain|suppress|(black|block|deny)list"
    r"|^(cleaned|spam|stop(ped)?|dnc)$"
)
# Headings of columns in which a yes or a date means that the person has left.
_ASKS_IF_LEFT = re.compile(
    r"unsub(?!.*(url|link|token))|opt(ed)?out(?!.*(url|link|token))|donot(e?mail|contact|send|text|sms)"
    r"|^(dnc|dnd|cleaned|cleantime|no(e?mails?|sms|marketing))$|(?<!soft)bounce(?!rate)|complain(ed|t$)"
    r"|suppress|(black|block|deny)list"
)
# Headings of columns in which a no means that.
_ASKS_IF_WANTED = re.compile(
    r"subscribe|opt(ed)?in|consent|marketing|newsletter|mailable|contactable"
    r"|(allow|accept|can|ok|receive|want)s?(to)?(e?mail|sms|text|push|contact|promo)"
    r"|(e?mail|sms|push)(permission|enabled|allowed|notifications?)|^(sms|push)$"
)
_MAY_HOLD_A_STATUS = re.compile(r"status|state$|subscription|^(tags?|labels?|segment|list)$")
_LIKE_AN_OPT_OUT = re.compile(r"(?i)opt.?out|enabled|\*|: ?(e?mail|sms|push)|\b(true|yes)\b")
_CHANNEL = re.compile("mail|sms|push")
_SAYS_NO = re.compile(r"(?i)\b(false|no|off|0|unsub\w*)\b")


@dataclass
class _Rows:
    example: str = ""
    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, number: int) -> None:
        self.count += 1
        self.first = sorted([*self.first, number])[:_SHOWN_ROWS]

    def __str__(self) -> str:
        numbers = ", ".join(map(str, self.first)) + (", …" if self.count > _SHOWN_ROWS else "")
        return f"row {numbers}" if self.count == 1 else f"{self.count:,} rows ({numbers})"


class ConsentReview(Review):
    def __init__(self) -> None:
        self._names = set[str]()
        self._suspects: dict[str, Callable[[object], bool]] = {}
        self._ignored: dict[str, _Rows] = {}
        self._with_opt_outs = IdSet()
        self._lost, self._unread = _Rows(), _Rows()
        self._unread_opt_out = False
        # Rows are read and refused in different threads.
        self._lock = Lock()

    def read(self, row: Row) -> None:
        number, cells = row
        said = self._refusals(cells)
        honoured = [cell for name, cell in said if _is_honoured(name, cell)]
        if isinstance(nested := cells.get("attributes"), dict):
            said += self._refusals(nested)
        if honoured:
            self._with_opt_outs.add([number])
            said = [(name, cell) for name, cell in said if not _is_covered(name, cell, honoured)]
        for name, cell in said:
            with self._lock:
                if name not in self._ignored and len(self._ignored) < _MAX_WARNINGS:
                    self._ignored[name] = _Rows(str(cell)[:40])
                if name in self._ignored:
                    self._ignored[name].add(number)

    def unread(self, refused: Refused) -> None:
        with self._lock:
            self._unread.add(refused.row)
            self._unread_opt_out |= bool(_LIKE_AN_OPT_OUT.search(refused.value))

    def refused(self, number: int) -> None:
        if number in self._with_opt_outs:
            with self._lock:
                self._lost.add(number)

    def warnings(self) -> list[str]:
        with self._lock:
            found = [
                f"The column {name[:100]} looks like consent: it holds “{rows.example}” or the "
                f"like in {rows}. It is only an attribute, so messages will still go out. Add an "
                "optOut column, with a value such as marketing:email, and import the file again. "
                "Import bounces and complaints as suppressions."
                for name, rows in self._ignored.items()
            ]
            if self._lost.count:
                found.append(
                    f"An optOut or preference was refused with {self._lost}, so messages may "
                    "still go out. Mend the file and import it again before you send."
                )
            if self._unread.count and (self._with_opt_outs or self._unread_opt_out):
                found.append(
                    f"Any optOut in {self._unread} could not be read, so messages may still go "
                    "out. Mend the file and import it again before you send."
                )
        return found

    def _refusals(self, cells: Mapping[str, Any]) -> list[tuple[str, object]]:
        """Return the cells that say that the person wants no messages."""
        if not cells.keys() <= self._names:
            self._meet(cells)
        if not self._suspects:
            return []
        return [
            (n, cell) for n, cell in cells.items() if (test := self._suspects.get(n)) and test(cell)
        ]

    def _meet(self, cells: Mapping[str, Any]) -> None:
        # Each line of JSON may bring keys of its own.
        if len(self._names) > _MAX_NAMES:
            self._names, self._suspects = set(), {}
        for name in cells.keys() - self._names:
            self._names.add(name)
            if test := _test_for(name):
                self._suspects[name] = test


class SuppressionReview(Review):
    """Warns of refused rows in a file of suppressions, as those people will still be sent to."""

    def __init__(self) -> None:
        self._lost = _Rows()

    def unread(self, refused: Refused) -> None:
        self._lost.add(refused.row)

    def refused(self, number: int) -> None:
        self._lost.add(number)

    def warnings(self) -> list[str]:
        warning = (
            f"A suppression was refused in {self._lost}, so messages may still go there. "
            "Mend the file and import it again before you send."
        )
        return [warning] if self._lost.count else []


def _is_honoured(name: str, cell: object) -> bool:
    return name == "optOut" or (
        name.lower() == "preferences" and opt_outs.listed_preferences(cell) is not None
    )


def _is_covered(name: str, cell: object, honoured: Sequence[object]) -> bool:
    """Return whether the row's opt-outs cover this column's channel.

    A bare status is about mail.
    """
    heading = name.lower()
    channel = "sms" if "text" in heading else next(iter(_CHANNEL.findall(heading)), "mail")
    named = _CHANNEL.findall(str(honoured).lower())
    return _is_honoured(name, cell) or not named or channel in named


def _test_for(name: str) -> Callable[[object], bool] | None:
    """Return a test of whether a cell of this column says that the person wants no messages."""
    if name == "optOut":
        return lambda cell: not opt_outs.is_empty(cell)
    heading = squeeze(name)
    if heading.endswith("preferences"):
        return _has_a_no
    if _ASKS_IF_LEFT.search(heading):
        return lambda cell: squeeze(str(cell)) not in _NOTHING
    if _ASKS_IF_WANTED.search(heading):
        return lambda cell: _has_a_no(cell) if isinstance(cell, dict) else _is_no(cell)
    return _has_left if _MAY_HOLD_A_STATUS.search(heading) else None


def _has_left(cell: object) -> bool:
    return bool(_LEFT.search(squeeze(str(cell))))


def _is_no(cell: object) -> bool:
    return squeeze(str(cell)) in _REFUSED or _has_left(cell)


def _has_a_no(cell: object) -> bool:
    if listed := opt_outs.listed_preferences(cell):
        cell = [item.get("enabled", False) if isinstance(item, dict) else item for item in listed]
    return bool(_SAYS_NO.search(str(cell)))
