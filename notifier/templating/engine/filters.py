"""The filters, tests, methods and functions that templates have.

Jinja2's own are used where they fit. Each of ours either mends a wrong result, such as 0 for
`"abc" | int`, or checks a size first where the result can be far larger than the arguments.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial, wraps
from itertools import groupby
from typing import Any
from urllib.parse import quote

import jinja2
from jinja2 import filters as jinja
from jinja2.nodes import EvalContext
from jinja2.utils import Cycler, Joiner, Namespace
from markupsafe import Markup, escape

from notifier.templating.engine import local_formats, values
from notifier.templating.engine.budget import STEP, check_size, spend
from notifier.templating.engine.faults import BadValue
from notifier.templating.engine.values import (
    List,
    Missing,
    checked,
    given,
    items,
    number,
    size,
    text,
)

Function = Callable[..., Any]

_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?([-+ #0]{0,5}\d{0,3}(?:\.\d{1,3})?[a-zA-Z%])?")
# As a CSV file writes it.
_FALSE = re.compile("false|no|0", re.IGNORECASE)
_LONGEST_WRAPPED = 50_000
# Stripping and searching from the right take the product of the two lengths.
_LONGEST_NEEDLE = 200


def _bounded(function: Function, convert: Function = given) -> Function:
    """Wrap a filter so that it converts its value first, and pays for what it reads and makes."""
    # Jinja2 passes some of its filters the environment before the value.
    at = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        spend(STEP + sum(map(size, args[at:])))
        return checked(function(*args[:at], convert(args[at]), *args[at + 1 :], **kwargs))

    return call


def field(value: Any, key: Any, name: str = "") -> Any:
    """Return an object's field or a list's item. No attribute of Python's is looked up."""
    if isinstance(value, dict):
        if key in value:
            return value[key]
    elif isinstance(given(value), list | tuple | str):
        key = ("grouper", "list").index(key) if key in getattr(value, "names", ()) else key
        if isinstance(key, int) and -len(value) <= key < len(value):
            return str(value[key]) if isinstance(value, str) else value[key]
    return Missing(name=name or (key if isinstance(key, str) else "An item"))


def _attribute(value: Any, path: Any) -> Any:
    for name in [] if path is None else str(path).split("."):
        spend()
        value = field(value, int(name) if name.isdigit() else name)
    return value


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    is_missing = value is None or isinstance(value, Missing) or value == ""
    return default_value if is_missing or (boolean and not value) else value


@jinja2.pass_eval_context
def _replace(context: EvalContext, value: str, old: Any, new: Any, count: int = -1) -> str:
    check_size(len(text(new)) * (value.count(text(old)) if count < 0 else count))
    return jinja.do_replace(context, value, text(old), text(new), count)


@jinja2.pass_eval_context
def _join(context: EvalContext, value: List, d: Any = "", attribute: Any = None) -> str:
    check_size(len(separator := text(d)) * len(value))
    pieces = value if attribute is None else [_attribute(item, attribute) for item in value]
    if None in pieces:
        raise BadValue("`join` has a null among its items. Skip those with `select`")
    return jinja.sync_do_join(context, map(text, pieces), separator)


def _indent(value: str, width: int = 4, first: bool = False, blank: bool = False) -> str:
    lines, margin = value.removesuffix("\n").split("\n"), values.repeat(" ", width)
    check_size(len(margin) * len(lines))
    return type(value)("\n").join(
        margin + line if (line or blank) and (at or first) else line
        for at, line in enumerate(lines)
    )


@jinja2.pass_environment
def _wordwrap(environment: jinja2.Environment, value: str, width: int = 79, **options: Any) -> str:
    check_size(len(value), _LONGEST_WRAPPED)
    separator = text(options.pop("wrapstring", "\n"))
    if options.get("break_long_words", True):
        # Python would start a long word on the line before.
        value = re.sub(rf"[^\s-]{{{max(1, int(width))}}}(?=[^\s-])", r"\g<0> ", value)
    lines = jinja.do_wordwrap(environment, str(value), max(1, width), **options).split("\n")
    check_size(len(separator) * len(lines))
    return separator.join(lines)


def _format(pattern: str, *args: Any, **kwargs: Any) -> str:
    """Fill in `%s` and its relatives, one at a time so that their sum is bounded too."""
    arguments = iter(args)

    def fill(found: re.Match[str]) -> str:
        name, spec = found.groups()
        if spec == "%":
            return "%"
        value = field(kwargs or args[0], name) if name else next(arguments, None)
        if not spec or value is None:
            raise BadValue("`format` needs fields such as %s or %.2f, and a value for each")
        filled = f"%{spec}" % (text(value) if spec.endswith("s") else number(value))
        is_raw = isinstance(value, Markup) or not isinstance(pattern, Markup)
        return checked(filled if is_raw else escape(filled))

    return type(pattern)(_PERCENT_FIELD.sub(fill, str(pattern)))


class _BraceFormatter(string.Formatter):
    """Runs `"{:,}".format(n)`."""

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        path = field_name.replace("[", ".").replace("]", "")
        return checked(_attribute({**dict(enumerate(args)), **kwargs}, path)), field_name

    def format_field(self, value: Any, format_spec: str) -> str:
        if re.search(r"\d{4}", format_spec):
            raise BadValue("a width may have three digits")
        is_numeric = format_spec.endswith(tuple("bdeEfFgGnoxX%,_")) or type(value) is int
        return checked(format(number(value) if is_numeric else text(value), format_spec))


def _urlencode(value: Any) -> str:
    if not isinstance(value, dict):
        return quote(text(value)).replace("~", "%7E")
    pairs = (pair for pair in value.items() if pair[1] is not None)
    return "&".join(f"{_urlencode(text(key))}={_urlencode(text(item))}" for key, item in pairs)


def _tojson(value: Any, indent: Any = None) -> Markup:
    margin = values.repeat(" ", 2 if indent is True else indent) if indent else None
    pieces = values.JsonEncoder(ensure_ascii=False, indent=margin).iterencode(checked(value))
    safe_in_html = {ord(char): f"\\u{ord(char):04x}" for char in "<>&'"}
    return Markup(checked("".join(map(checked, pieces))).translate(safe_in_html))


def _parse(kind: Function, value: Any, default: Any = None, base: int = 10) -> Any:
    try:
        return kind(int(value, base) if base != 10 else values.as_number(value) or float(value))
    except (TypeError, ValueError):
        return number(value) if default is None else default


def _round(value: float, precision: int = 0, method: Any = "common") -> float:
    if abs(precision) > 20:
        raise BadValue("`round` takes up to 20 digits")
    return type(value)(jinja.do_round(value, precision, method))


def _pluralize(value: Any, singular: Any = "", plural: Any = "s") -> Any:
    return singular if (len(value) if isinstance(value, List) else number(value)) == 1 else plural


def _sum(value: List, attribute: Any = None, start: Any = 0) -> float:
    found = (_attribute(item, attribute) for item in value)
    return number(start) + sum(number(item) for item in found if not isinstance(item, Missing))


def _batch(value: List, linecount: int, fill_with: Any = None) -> Iterator[list[Any]]:
    check_size(0 if fill_with is None else linecount)
    return jinja.do_batch(value, linecount, fill_with)


def _chain(value: Any, *others: Any) -> Any:
    if all(isinstance(other, dict) for other in (value, *others)):
        return dict(sorted({k: v for other in (value, *others) for k, v in other.items()}.items()))
    return (item for other in (value, *others) for item in items(other))


def _rank(attribute: Any, case_sensitive: bool, default: Any = None) -> Function:
    """Return a sort key that orders any values: missing ones, then numbers, then text."""

    def rank_one(value: Any) -> tuple[Any, ...]:
        value = default if isinstance(value, Missing) else value
        written = "" if value is None else checked(text(value))
        if (found := values.as_number(value)) is not None:
            return 1, found, written if isinstance(value, str) else ""
        return 2 * (value is not None), 0, written if case_sensitive else written.lower()

    paths = [None] if attribute is None else [p.strip() for p in str(attribute).split(",")]
    return lambda item: [rank_one(_attribute(item, path)) for path in paths]


def _sort(
    value: List, reverse: bool = False, case_sensitive: bool = False, attribute: Any = None
) -> list[Any]:
    return sorted(value, key=_rank(attribute, case_sensitive), reverse=reverse)


def _extreme(
    pick: Function, value: List, case_sensitive: bool = False, attribute: Any = None
) -> Any:
    return pick(value, key=_rank(attribute, case_sensitive), default=Missing(name="An item"))


def _unique(value: List, case_sensitive: bool = False, attribute: Any = None) -> list[Any]:
    rank, firsts = _rank(attribute, case_sensitive), dict[str, Any]()
    for item in value:
        firsts.setdefault(repr(rank(item)), item)
    return list(firsts.values())


class _Group(List):
    names = ("grouper", "list")


def _groupby(
    value: List, attribute: Any, default: Any = None, case_sensitive: bool = False
) -> Iterator[_Group]:
    rank = _rank(attribute, case_sensitive, default)
    for _, group in groupby(sorted(value, key=rank), rank):
        members = checked(list(group))
        grouper = _attribute(members[0], attribute)
        is_defaulted = isinstance(grouper, Missing) and default is not None
        yield _Group([checked(default) if is_defaulted else grouper, members])


def _dictsort(
    value: Any, case_sensitive: bool = False, by: str = "key", reverse: bool = False
) -> list[Any]:
    return _sort(checked(list(value.items())), reverse, case_sensitive, int(by == "value"))


def _with_needle(name: str, value: str, needle: Any = None) -> Any:
    check_size(len(needle or ""), _LONGEST_NEEDLE)
    return getattr(value, name)(needle)


def _jinjas(*names: str) -> dict[str, Function]:
    return {name: getattr(jinja, f"sync_do_{name}", jinja.FILTERS[name]) for name in names}


_BY_VALUE: dict[Function, dict[str, Function]] = {
    text: {
        **_jinjas("capitalize", "e", "escape", "lower", "safe", "string", "striptags", "title"),
        **_jinjas("truncate", "upper"),
        "format": _format,
        "indent": _indent,
        "replace": _replace,
        "wordwrap": _wordwrap,
        "lines": lambda value: value.splitlines(),
        "split": lambda value, sep=None, maxsplits=-1: value.split(sep, maxsplits),
        "trim": lambda value, chars=None: _with_needle("strip", value, chars),
    },
    number: {**_jinjas("abs", "filesizeformat"), "round": _round},
    items: {
        **_jinjas("list", "map", "reject", "rejectattr", "select", "selectattr", "slice"),
        "batch": _batch,
        "groupby": _groupby,
        "join": _join,
        "sort": _sort,
        "sum": _sum,
        "max": partial(_extreme, max),
        "min": partial(_extreme, min),
        "unique": _unique,
        "zip": lambda *lists: (row for row in zip(*map(items, lists), strict=False)),
    },
    given: {
        **local_formats.FILTERS,
        "chain": _chain,
        "dictsort": _dictsort,
        "pluralize": _pluralize,
        "float": partial(_parse, float),
        "int": partial(_parse, int),
        "urlencode": _urlencode,
        "items": lambda value: list(value.items()),
        "pprint": lambda value: repr(checked(value)),
        "reverse": lambda value: (value if isinstance(value, str) else items(value))[::-1],
    },
}
FILTERS: dict[str, Function] = {
    **{name: _bounded(f, to) for to, table in _BY_VALUE.items() for name, f in table.items()},
    "tojson": _bounded(_tojson, checked),
    # These take no time and make nothing.
    "d": _default,
    "default": _default,
    **_jinjas("count", "length"),
    "attr": lambda value, name: field(value, name),
    "bool": lambda value: bool(value) and not (isinstance(value, str) and _FALSE.fullmatch(value)),
    "first": lambda value: field(value if isinstance(value, str) else items(value), 0, "An item"),
    "last": lambda value: field(value if isinstance(value, str) else items(value), -1, "An item"),
}


def _test(function: Function, convert: Function = checked, if_missing: bool = False) -> Function:
    """Wrap a test, so that `selectattr` can ask it of items that lack the attribute."""
    bounded = _bounded(function, convert)
    return wraps(function)(
        lambda value, *args: if_missing if isinstance(value, Missing) else bounded(value, *args)
    )


_COMPARISONS = {
    "eq": ("eq", "equalto", "=="),
    "ne": ("ne", "!="),
    "in": ("in",),
    "lt": ("lt", "lessthan", "<"),
    "gt": ("gt", "greaterthan", ">"),
    "lteq": ("le", "<="),
    "gteq": ("ge", ">="),
}
_JINJA_TESTS: dict[str, Any] = jinja2.Environment().tests
TESTS: dict[str, Function] = {
    **{n: _JINJA_TESTS[n] for n in ("boolean", "defined", "escaped", "false", "filter", "float")},
    **{n: _JINJA_TESTS[n] for n in ("integer", "mapping", "number", "string", "test", "true")},
    **{n: _test(_JINJA_TESTS[n], number) for n in ("divisibleby", "even", "odd")},
    **{n: _test(_JINJA_TESTS[n], text) for n in ("lower", "upper")},
    **{
        alias: _test(values.COMPARISONS[name], given, if_missing=name == "ne")
        for name, aliases in _COMPARISONS.items()
        for alias in aliases
    },
    "int": _JINJA_TESTS["integer"],
    "safe": _JINJA_TESTS["escaped"],
    "endingwith": _test(lambda value, end: value.endswith(text(end)), text),
    "iterable": lambda value: isinstance(value, str | list | tuple | dict),
    "none": lambda value: value is None or isinstance(value, Missing),
    "sameas": _test(lambda value, other: type(value) is type(other) and value == other, given),
    "sequence": lambda value: isinstance(value, list | tuple),
    "startingwith": _test(lambda value, start: value.startswith(text(start)), text),
    "undefined": _JINJA_TESTS["undefined"],
}

_UNESCAPED = EvalContext(jinja2.Environment())
_TEXT_METHODS: dict[str, Function] = {
    **{n: getattr(str, n) for n in dir(str) if n.startswith("is")},
    **{n: getattr(str, n) for n in ("capitalize", "count", "find", "lower", "split", "splitlines")},
    **{n: partial(_with_needle, n) for n in ("lstrip", "rfind", "rstrip", "strip")},
    "title": str.title,
    "upper": str.upper,
    "replace": partial(_replace, _UNESCAPED),
    "endswith": lambda value, end: value.endswith(tuple(end) if isinstance(end, List) else end),
    "format": lambda value, *args, **kwargs: _BraceFormatter().vformat(value, args, kwargs),
    "join": lambda value, pieces: _join(_UNESCAPED, items(pieces), value),
    "startswith": lambda value, s: value.startswith(tuple(s) if isinstance(s, List) else s),
}
METHODS: dict[type, dict[str, Function]] = {
    str: {name: _bounded(method, str) for name, method in _TEXT_METHODS.items()},
    list: {"count": _bounded(list.count), "index": _bounded(list.index)},
    dict: {
        "get": dict.get,
        "items": FILTERS["items"],
        "keys": FILTERS["list"],
        "values": _bounded(lambda value: list(value.values())),
    },
}


def _dict(fields: Any = None, /, **more: Any) -> Any:
    return checked({**(fields or {}), **more})


FUNCTIONS: dict[str, Function] = {
    "cycler": lambda *choices: Cycler(
        *(FILTERS["list"](*choices) if len(choices) == 1 else choices)
    ),
    "dict": _dict,
    "joiner": lambda sep=", ": Joiner(sep),
    "namespace": lambda *args, **kwargs: Namespace(_dict(*args, **kwargs)),
    "range": lambda *limits: checked(range(*map(number, limits))),  # type: ignore[arg-type]
}
