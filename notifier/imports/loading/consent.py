"""Reads what a row switches off: by naming it, or by saying that the person has left.

Nothing here switches anything on, so of two cells that disagree, the one that says no wins.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from notifier.codes import Channel
from notifier.errors import Invalid
from notifier.imports.files import cells
from notifier.imports.files.rows import squeeze
from notifier.imports.loading import headings, onesignal, opt_outs
from notifier.imports.loading.headings import Heading, Question
from notifier.imports.loading.opt_outs import OptOut
from notifier.models.consent import EVERY_CHANNEL, EVERY_TYPE
from notifier.templating.categories import MARKETING

_OPT_OUT_COLUMNS = frozenset({"optout", "optouts"})
# Objects whose keys are read as if they were columns.
_CONTAINERS = frozenset({"attributes", "customattributes", "properties", "traits"})
_MAX_DEPTH = 3

# Spreadsheets save true and false in their own language.
_YES = re.compile(
    r"true|t|yes|y|1|10|on|x|checked|ja|oui|s[iíì]|sim|wahr|vrai|verdade(i)?ro|vero|waar"
)
_NO = re.compile(
    r"false|f|no|n|0+|off|never|unchecked|nein|non|n[aã]o|nee|falsch|faux|falso|onwaar"
)
_SYMBOLS = {"✓": "yes", "✔": "yes", "☑": "yes", "✅": "yes", "✗": "no", "✘": "no", "❌": "no"}
_EMPTY = re.compile(r"|none|null|nil|na|nan|nat|unknown|notset|unspecified")
_STAYS = re.compile(r"(re)?subscribed?|opt(ed)?in|active|enabled|granted|accepted|confirmed|given")
_WITHDRAWN = re.compile(r"revoked|withdrawn|declined|denied|refused|disabled|inactive|cancell?ed")
_UNSETTLED = re.compile(r"pending|unconfirmed")
# Four digits are a year, a timestamp or a spreadsheet's count of days.
_DATE = re.compile(r"\d{4}|\d[-/. ]\w{1,3}[-/. ]\d\d")
_UNSUBSCRIBED = re.compile(
    r"unsub(scribed?|bed)?|opt(ed)?out|(not|non|never)(subscribed|optedin|consented)|noconsent"
    r"|nonmarketing(contact)?|donot(e?mail|contact|send|text)|(black|block|deny)listed"
)
_SELF_EXCLUDED = re.compile(r"selfexclu(ded?|sion)")
_OVER = re.compile(r"not(self)?excluded|inactive|expired|ended|lifted")
_BARRED = re.compile(r"suppressed|dnc|stop")
_BOUNCED = re.compile(r"(hard)?bounced?|cleaned")
_COMPLAINED = re.compile(r"(spam)?complain(t|ed)|(markedas)?spam(report)?")

_MAY_HAVE_LEFT = (
    "This may mean that the person has left. If so, add an optOut column with a value such as "
    "marketing:email. If not, rename this column."
)
_NOT_AN_ANSWER = "This column is about consent. Write yes or no, or leave the cell empty."


class Consent(NamedTuple):
    opt_outs: list[OptOut]
    # The first cell that is wrong or ambiguous. The opt-outs of the others still count.
    fault: Invalid | None
    # What is switched off in place of the cells that are about consent, but cannot be read.
    presumed: list[OptOut]


class _Answer(NamedTuple):
    opt_outs: tuple[OptOut, ...] = ()
    # If there is one, the opt-outs are only what the cell may mean.
    doubt: str = ""
    # Its column can only be about consent, so the doubt is no reason to go on sending.
    fails_closed: bool = False


def read(row: Mapping[str, Any]) -> Consent | None:
    """Return what a row switches off, or None if that is plainly nothing."""
    if not (names := _columns(tuple(row))):
        return None
    found: list[OptOut] = []
    presumed: list[OptOut] = []
    doubts: list[tuple[Invalid, tuple[OptOut, ...]]] = []
    for name in names:
        try:
            if name in onesignal.COLUMNS:
                found += [(MARKETING, channel) for channel in onesignal.channels_left(row)]
                continue
            for answer in _answers(name, row[name], _MAX_DEPTH):
                if answer.doubt:
                    doubts.append((Invalid(name, answer.doubt), answer.opt_outs))
                    presumed += answer.opt_outs if answer.fails_closed else ()
                else:
                    found += answer.opt_outs
        except Invalid as error:
            doubts.append((error, ()))
        except ValueError as error:
            doubts.append((Invalid(name, str(error)), ()))
            presumed.append((MARKETING, EVERY_CHANNEL))
    # A doubt does not matter if the row switches off all that it could mean anyway.
    faults = [fault for fault, meant in doubts if not (meant and _covers(found, meant))]
    return Consent(found, faults[0] if faults else None, presumed) if found or faults else None


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> list[str]:
    special = _OPT_OUT_COLUMNS | _CONTAINERS | {"preferences"}
    return [
        name
        for name in names
        if squeeze(name) in special or name in onesignal.COLUMNS or headings.read(name)
    ]


def _answers(name: str, cell: object, depth: int) -> Iterator[_Answer]:
    key, cell = squeeze(name), cells.unpacked(cell)
    if key in _OPT_OUT_COLUMNS:
        if not (isinstance(cell, str) and (word := squeeze(cell)) and _is_no_or_empty(word)):
            yield _Answer(tuple(opt_outs.from_cell(cell)))
    elif key == "preferences" and (listed := opt_outs.listed_preferences(cell)) is not None:
        yield _Answer(tuple(opt_outs.from_preferences(listed)))
    elif isinstance(cell, dict):
        prefix = "" if key in _CONTAINERS else f"{name} "
        for inner in _columns(tuple(prefix + inner for inner in cell)) if depth else ():
            if (value := cell[inner.removeprefix(prefix)]) is not None:
                yield from _answers(inner, value, depth - 1)
    else:
        yield _answer(name, str(cell)[:200])


@lru_cache(maxsize=4096)
def _answer(name: str, cell: str) -> _Answer:
    if not (heading := headings.read(name)):
        return _Answer()
    name_off = EVERY_TYPE if heading.is_complaint else MARKETING
    meant = tuple((name_off, channel) for channel in heading.channels)
    word = _SYMBOLS.get(cell.strip("\ufe0f")) or squeeze(cell)
    if _SELF_EXCLUDED.fullmatch(word):
        return _Answer(((MARKETING, EVERY_CHANNEL),))
    if heading.question is Question.EXCLUDED:
        return _Answer(() if _is_no_or_empty(word) or _OVER.fullmatch(word) else meant)
    if _UNSUBSCRIBED.fullmatch(word) or _says_left(heading, word, cell):
        return _Answer(meant, "" if heading.is_certain else _MAY_HAVE_LEFT)
    if _UNSUBSCRIBED.search(word) or _SELF_EXCLUDED.search(word):
        return _Answer(meant, _MAY_HAVE_LEFT, heading.needs_answer)
    if not heading.is_certain:
        return _Answer()
    if _BARRED.fullmatch(word):
        return _Answer(meant)
    # Unless the heading names another channel, bounces and complaints are about email.
    channels = [channel or Channel.EMAIL for channel in heading.channels]
    if _BOUNCED.fullmatch(word):
        return _Answer(tuple((MARKETING, channel) for channel in channels))
    if _COMPLAINED.fullmatch(word):
        return _Answer(tuple((EVERY_TYPE, channel) for channel in channels))
    if cells.is_error(cell) or (heading.question is Question.WANTS and _UNSETTLED.fullmatch(word)):
        return _Answer(meant, _NOT_AN_ANSWER, heading.needs_answer)
    is_understood = _DATE.search(cell) or any(
        words.fullmatch(word) for words in (_YES, _NO, _EMPTY, _STAYS)
    )
    if heading.needs_answer and not is_understood:
        return _Answer(meant, _NOT_AN_ANSWER, fails_closed=True)
    return _Answer()


def _is_no_or_empty(word: str) -> bool:
    return bool(_NO.fullmatch(word) or _EMPTY.fullmatch(word))


def _says_left(heading: Heading, word: str, cell: str) -> bool:
    match heading.question:
        case Question.WANTS:
            return bool(_NO.fullmatch(word) or _WITHDRAWN.fullmatch(word))
        case Question.LEFT:
            # MySQL writes a missing date as zeros.
            return bool(_YES.fullmatch(word) or (_DATE.search(cell) and not _NO.fullmatch(word)))
    return False


def _covers(found: list[OptOut], meant: tuple[OptOut, ...]) -> bool:
    """Return whether these opt-outs settle what a doubtful cell may mean.

    If that cell names no channel, any channel will do: the sender has then said which it means.
    """
    off = {channel for name, channel in found if name.lower() in (MARKETING, EVERY_TYPE)}
    return bool(off) and all(
        channel in off or EVERY_CHANNEL in off | {channel} for _, channel in meant
    )
