"""The JSON values that templates see: their size, their text, and their operators."""

import json
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from itertools import chain, islice
from types import GeneratorType
from typing import Any

from jinja2 import Undefined

from notifier.templating.engine.budget import MAX_SIZE, STEP, check_size, spend
from notifier.templating.engine.faults import BadValue

# What an item adds to the size of its list or object.
ITEM_SIZE = 8
_MAX_BITS = 128
_PLAIN_NUMBER = re.compile(r" ?[+-]?[0-9]{1,38}(\.[0-9]{1,38})? ?")


class List(list[Any]):
    """A list that never changes, and so can keep its size however often its items are shared."""

    size = 0


class Object(dict[Any, Any]):
    size = 0


class Missing(Undefined):
    """A null, or a field that is not there. It is false, and fails by name when it is used."""

    __str__ = __iter__ = Undefined._fail_with_undefined_error

    @property
    def _undefined_message(self) -> str:
        return str(self._undefined_name or "A value")


class NotSent(Missing):
    """A variable that the caller has left out. That is likely a slip, so even `if` fails on it."""

    __bool__ = Undefined._fail_with_undefined_error


def from_json(value: Any) -> Any:
    """Return a caller's value as templates see it. A null field becomes a missing one."""
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return Object(
            {k: v if type(v) is str else from_json(v) for k, v in value.items() if v is not None}
        )
    return List(map(from_json, value)) if isinstance(value, (list, tuple)) else value


def checked(value: Any) -> Any:
    """Return what an operation has made as a JSON value, and charge the budget for it."""
    if isinstance(value, str):
        check_size(len(value))
        spend(STEP, len(value))
    elif isinstance(value, int | float):
        if not abs(value) < 1 << _MAX_BITS:
            raise BadValue("a number is too large", value)
    elif not (value is None or isinstance(value, List | Object | Missing)):
        if isinstance(value, dict):
            value = Object({checked(key): checked(item) for key, item in value.items()})
        elif isinstance(value, list | tuple | range | GeneratorType):
            value = List(map(checked, islice(value, MAX_SIZE // ITEM_SIZE + 1)))
        else:
            raise BadValue("only text, numbers, lists and objects can be used here")
        check_size(size(value))
        spend(STEP, ITEM_SIZE * len(value))
    return value


def size(value: Any) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, (List, Object)):
        if not value.size:
            inner = chain(value, value.values()) if isinstance(value, dict) else value
            value.size = ITEM_SIZE * len(value) + sum(map(size, inner))
        return value.size
    if isinstance(value, int):
        return value.bit_length() // 16
    # A macro's `varargs` and `kwargs` come from Jinja2 itself.
    return size(checked(value)) if isinstance(value, tuple | dict) else 0


def given(value: Any) -> Any:
    """Return the value, or fail by its name if it is missing."""
    return value._fail_with_undefined_error() if isinstance(value, Missing) else value


def text(value: Any) -> str:
    """Format a value as JSON would, so that people see `true` and `["a"]`, and never `None`."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if type(value) is float:
        digits = format(Decimal(repr(value)), "f")
        return digits if "." in digits else f"{digits}.0"
    if given(value) is None:
        raise BadValue("it prints an empty value")
    return JsonEncoder(ensure_ascii=False).encode(checked(value))


class JsonEncoder(json.JSONEncoder):
    def default(self, missing: Missing) -> None:
        return None


def as_number(value: Any) -> int | float | None:
    """Return a number, also from text that is a plain number, as a CSV file has nothing else."""
    if isinstance(value, int | float):
        return value
    if isinstance(value, str) and (plain := _PLAIN_NUMBER.fullmatch(value)):
        return float(value) if plain[1] else int(value)
    return None


def number(value: Any) -> int | float:
    if (found := as_number(given(value))) is None:
        raise BadValue("the value is not a number", value)
    return found


def items(value: Any) -> List:
    """Return what a loop goes over: a list's items, an object's keys or a text's characters."""
    if isinstance(given(value), List):
        return value
    if not (value is None or isinstance(value, str | tuple | dict)):
        raise BadValue("the value is not a list", value)
    return checked(item for item in value or ())


def repeat(value: Any, times: Any) -> Any:
    check_size(size(value) * int(number(times)))
    return checked(value * number(times))


def _power(base: Any, exponent: Any) -> Any:
    # As a float, which overflows at once where a whole number would grow for minutes.
    checked(float(base) ** exponent)
    return base**exponent


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": _power,
}


def calculate(sign: str, left: Any, right: Any) -> Any:
    if sign == "+" and any(isinstance(left, k) and isinstance(right, k) for k in (str, List)):
        return checked(left + right)
    if sign == "*" and (isinstance(left, List) or isinstance(right, List)):
        return repeat(*((left, right) if isinstance(left, List) else (right, left)))
    return checked(_ARITHMETIC[sign](number(left), number(right)))


def _equals(left: Any, right: Any) -> bool:
    if isinstance(left, str) == isinstance(right, str):
        return bool(left == right)
    return as_number(left) is not None and as_number(left) == as_number(right)


def _contains(item: Any, holder: Any) -> bool:
    if isinstance(holder, str):
        return text(item) in holder
    if as_number(item) is None:
        return item in (holder if isinstance(holder, dict) else items(holder))
    return any(_equals(item, other) for other in items(holder))


def _ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def compare(left: Any, right: Any) -> bool:
        if as_number(left) is not None and as_number(right) is not None:
            return holds(as_number(left), as_number(right))
        if isinstance(left, int | float) or isinstance(right, int | float):
            return holds(number(left), number(right))
        return holds(left, right)

    return compare


# By the names that Jinja2's parser gives them.
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _equals,
    "ne": lambda left, right: not _equals(left, right),
    "in": _contains,
    "notin": lambda item, holder: not _contains(item, holder),
    "lt": _ordering(operator.lt),
    "lteq": _ordering(operator.le),
    "gt": _ordering(operator.gt),
    "gteq": _ordering(operator.ge),
}


def compare(left: Any, name: str, right: Any) -> bool:
    spend(STEP + size(left) + size(right))
    return COMPARISONS[name](given(left), given(right))
