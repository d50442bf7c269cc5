"""Amends a source where MiniJinja would print the wrong text, and offers no way to change that.

Each amendment only inserts text, and never a line break, so faults keep their line.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

# Globals and tests that amended sources rely on.
NOTHING = "_nothing"
IS_METHOD = "_method"

# Given a missing value, these print a blank or fail without naming it.
_CARELESS_FILTERS = {
    *("e", "escape", "indent", "truncate", "urlencode", "wordwrap"),
    *("abs", "dictsort", "lines", "list", "max", "min", "pluralize", "round", "sort", "split"),
    *("date", "datetime", "money", "number", "time"),
}
_DICT_METHODS = {name for name in dir(dict) if not name.startswith("_")}
_KEYWORDS = {"and", "elif", "else", "if", "in", "is", "not", "or"}
_ATOMS = {"name", "string", "integer", "float"}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Token(NamedTuple):
    line: int
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


Insertion = tuple[int, str]


def amended(source: str, tags: Iterable[Sequence[Token]], names: Iterable[str]) -> str:
    """`tags` has the tokens of each `{{ }}` and `{% %}`, and `names` the names in them."""
    insertions = [i for tag in tags for i in (*_around_filters(tag), *_missing_else(tag))]
    pieces, done = [_hiding_methods(names)], 0
    for position, text in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [source[done:position], text]
        done = position
    return "".join([*pieces, source[done:]])


def _hiding_methods(names: Iterable[str]) -> str:
    """The variables are a Python dict, so a missing `items` would be that dict's method."""
    return "".join(
        f"{{% if {name} is {IS_METHOD} %}}{{% set {name} = {NOTHING}.{name} %}}{{% endif %}}"
        for name in sorted(_DICT_METHODS.intersection(names))
    )


def _missing_else(tag: Sequence[Token]) -> Iterator[Insertion]:
    """`{{ "s" if plural }}` means to print nothing, which would be taken for a missing value."""
    depth, last = 0, ""
    for before, token in pairwise(tag):
        depth += _DEPTH.get(token.text, 0)
        if depth == 0 and token.text in ("if", "else") and before.text != ".":
            last = token.text
    if tag[0].kind == "variable_begin" and last == "if":
        yield tag[-2].end, ' else ""'


def _around_filters(tag: Sequence[Token]) -> Iterator[Insertion]:
    for pipe in range(2, len(tag) - 1):
        name = tag[pipe + 1].text if tag[pipe].text == "|" else ""
        is_default = name in ("default", "d")
        if not (is_default or name in _CARELESS_FILTERS) or not (first := _operand(tag, pipe)):
            continue
        operand = tag[first:pipe]
        if is_default:
            # An empty text becomes a missing one, while 0 and false stay. A filter of our own
            # could not do it: on the way to Python, 1.0 turns into 1 and missing into none.
            yield operand[0].start, "(["
            yield operand[-1].end, '|default("")]|reject("eq", "")|first)'
        elif all(token.kind == "name" or token.text == "." for token in operand):
            # Comparing a missing value fails, and names it.
            path = "".join(token.text for token in operand)
            yield operand[0].start, "("
            yield operand[-1].end, f" if {path} != none else none)"


def _operand(tag: Sequence[Token], pipe: int) -> int | None:
    """Where the value that is piped into a filter begins. None if it is no plain expression."""
    at = pipe - 1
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
            return None if is_value or is_test or is_statement else at
    return None
