"""How JSON values look from inside a template, and how they are printed."""

import json
from typing import Any

_SCALARS = frozenset({str, int, float, bool})


class Blank(Exception):
    """A template prints something that has no text."""


class _Fields(dict[str, Any]):
    _missed: str | None = None

    def __missing__(self, key: str) -> Any:
        self._missed = key
        raise KeyError(key)


class _Items(list[Any]):
    _missed = None


class _Method:
    """Hides a Python method, since a template may call any public method of an object."""

    def __init__(self, base: type, name: str, *, is_allowed: bool) -> None:
        self._method, self._name, self._is_allowed = getattr(base, name), name, is_allowed

    def __get__(self, value: Any, _: type) -> Any:
        # For `o.items`, MiniJinja tries the key and then the attribute. For `o.items()`, it asks
        # only for the attribute. So a method is hidden right after a miss.
        missed, value._missed = value._missed, None
        if not self._is_allowed or missed == self._name:
            raise AttributeError(self._name)
        return self._method.__get__(value)


def _hide_methods(cls: type, *, but: set[str]) -> None:
    [base] = cls.__bases__
    for name in dir(base):
        if not name.startswith("_"):
            setattr(cls, name, _Method(base, name, is_allowed=name in but))


_hide_methods(_Fields, but={"get", "items", "keys", "values"})
_hide_methods(_Items, but={"count", "index"})


def sealed(value: Any) -> Any:
    """Return a copy that a template can neither change nor grow.

    A null field becomes a missing one.
    """
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        return _Fields(
            {
                key: item if type(item) in _SCALARS else sealed(item)
                for key, item in value.items()
                if item is not None
            }
        )
    if isinstance(value, list | tuple):
        return _Items(map(sealed, value))
    return value


def printed(value: Any) -> Any:
    """Format a value as JSON would, so that callers see `true` and `["a"]`, and never `None`."""
    if type(value) is str:
        return NotImplemented
    if value is None or callable(value):
        raise Blank("it prints an empty value")
    if isinstance(value, bool | dict | list | tuple):
        return json.dumps(value, ensure_ascii=False)
    return NotImplemented
