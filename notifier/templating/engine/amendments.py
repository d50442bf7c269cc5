"""Amends a source where MiniJinja would print the wrong text, and offers no way to change that.

Each amendment only inserts text, and never a line break, so faults keep their line.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

# Globals and tests that amended sources rely on.
NOTHING = "_nothing"
IS_METHOD = "_method"
IS_GIVEN = "_given"

FUNCTIONS = frozenset({"cycler", "dict", "joiner", "namespace", "range"})

# Given a missing value, these print a blank or fail without naming it.
_CARELESS_FILTERS = {
    *("e", "escape", "indent", "truncate", "urlencode", "wordwrap"),
    *("abs", "dictsort", "lines", "list", "max", "min", "pluralize", "round", "sort", "split"),
    *("date", "datetime", "money", "number", "time"),
}
_DICT_METHODS = {name for name in dir(dict) if not name.startswith("_")}
_KEYWORDS = {"and", "elif", "else", "if", "in", "is", "not", "or"}
_ATOMS = {"name", "string", "integer", "float"}
_LONGEST_REPEATED = 40
_CALL = re.compile(r"(?<![|\w])(?<!\| )\w+\(")
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Token(NamedTuple):
    line: int
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class _Wrap(NamedTuple):
    """Text to put around some tokens."""

    before: str
    tokens: Sequence[Token]
    after: str


def amended(source: str, tags: Iterable[Sequence[Token]], names: Iterable[str]) -> str:
    """Return the amended source. `tags` has each tag's tokens, and `names` the names in them."""
    insertions = []
    for tag in tags:
        for before, tokens, after in (*_filtered(tag), *_sliced(tag), *_without_else(tag)):
            # At one position, the longer wrap opens first and closes last.
            insertions += [(tokens[0].start, -len(tokens), before)]
            insertions += [(tokens[-1].end, len(tokens), after)]
    pieces, done = [_hiding_methods(names)], 0
    for position, _, text in sorted(insertions):
        pieces += [source[done:position], text]
        done = position
    return "".join([*pieces, source[done:]])


def _hiding_methods(names: Iterable[str]) -> str:
    """Return statements that hide dict methods, or a missing variable `items` would be one."""
    return "".join(
        f"{{% if {name} is {IS_METHOD} %}}{{% set {name} = {NOTHING}.{name} %}}{{% endif %}}"
        for name in sorted(_DICT_METHODS.intersection(names))
    )


def _without_else(tag: Sequence[Token]) -> Iterator[_Wrap]:
    """Add an `else` to `{{ "s" if plural }}`, whose nothing would be taken for a missing value."""
    depth, last = 0, ""
    for before, token in pairwise(tag):
        depth += _DEPTH.get(token.text, 0)
        if depth == 0 and token.text in ("if", "else") and before.text != ".":
            last = token.text
    if tag[0].kind == "variable_begin" and last == "if":
        yield _Wrap("", tag[1:-1], ' else ""')


def _filtered(tag: Sequence[Token]) -> Iterator[_Wrap]:
    for at, (pipe, name) in enumerate(pairwise(tag)):
        if pipe.text != "|":
            continue
        if name.text in ("default", "d") and (operand := _operand(tag, at)):
            # An empty text becomes a missing one, while 0 and false stay. A filter of our own
            # could not do it: on the way to Python, 1.0 turns into 1 and missing into none.
            yield _Wrap("([", operand, '|default("")]|reject("eq", "")|first)')
        elif name.text in _CARELESS_FILTERS:
            yield from _required(_operand(tag, at), otherwise="none")
        elif name.text == "join":
            yield from _without_gaps(_operand(tag, at))


def _without_gaps(operand: Sequence[Token]) -> Iterator[_Wrap]:
    """Guard the operand of `join`, which would print a missing item as a blank."""
    # In `["a", "b" if c]`, the blank is meant.
    if operand and all(token.text != "if" for token in operand):
        name = json.dumps(_written(operand[:_LONGEST_REPEATED]), ensure_ascii=False)
        yield _Wrap("", operand, f'|select("{IS_GIVEN}", {name})')


def _sliced(tag: Sequence[Token]) -> Iterator[_Wrap]:
    """Guard the operand of a slice, which would print `[]` for a missing value or a null."""
    opened, slices = [], set()
    for at, token in enumerate(tag):
        if _DEPTH.get(token.text) == 1:
            opened.append(at)
        elif _DEPTH.get(token.text) == -1:
            opened.pop()
        elif token.text == ":" and opened and tag[opened[-1]].text == "[":
            slices.add(opened[-1])
    for at in slices:
        yield from _required(_operand(tag, at), otherwise="false")


def _required(operand: Sequence[Token], *, otherwise: str) -> Iterator[_Wrap]:
    """Make a missing operand fail by comparing it first, which names it in the error."""
    # It is worked out twice, so it must be short, and call nothing that keeps count.
    if not 0 < len(operand) <= _LONGEST_REPEATED:
        return
    text = _written(operand)
    if "\n" not in text and not _CALL.search(text):
        yield _Wrap("(", operand, f" if {text} != none else {otherwise})")


def _written(tokens: Sequence[Token]) -> str:
    return tokens[0].text + "".join(" " * (a.end < b.start) + b.text for a, b in pairwise(tokens))


def _operand(tag: Sequence[Token], end: int) -> Sequence[Token]:
    """Return the tokens of the value before a filter or a slice, if it is a plain expression."""
    at = end - 1
    while at > 0:
        is_bracket = _DEPTH.get(tag[at].text) == -1
        depth = -1 if is_bracket else 0
        while depth and at > 1:
            at -= 1
            depth += _DEPTH.get(tag[at].text, 0)
        before = tag[at - 1]
        is_value = _DEPTH.get(before.text) == -1 or (
            before.kind in _ATOMS and before.text not in _KEYWORDS
        )
        if before.text in (".", "|"):
            at -= 2
        elif is_value and (is_bracket or before.kind == tag[at].kind == "string"):
            at -= 1
        else:
            is_test = before.text == "is" or (before.text == "not" and tag[at - 2].text == "is")
            is_statement = at == 1 and before.kind == "block_begin"
            return () if is_value or is_test or is_statement else tag[at:end]
    return ()
