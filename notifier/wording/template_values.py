"""How JSON values look from inside a template, and how they are printed."""

import json
from typing import Any

_SCALARS = frozenset({str, int, float, bool})
_METHODS = frozenset({"get", "items", "keys", "values"})


class Blank(Exception):
    """A template prints something that has no text."""


class _Fields(dict[str, Any]):
    """A template may call any public method of a Python object, so this one hides most."""

    _missed: str | None = None

    def __missing__(self, key: str) -> Any:
        # For `o.items`, MiniJinja tries the key and then the attribute. For `o.items()`, it asks
        # only for the attribute. So a method is hidden right after a miss.
        self._missed = key
        raise KeyError(key)

    def __getattribute__(self, name: str) -> Any:
        if name[0] != "_" and (name not in _METHODS or name == self._missed):
            self._missed = None
            raise AttributeError(name)
        return super().__getattribute__(name)


class _Items(list[Any]):
    def __getattribute__(self, name: str) -> Any:
        if name[0] != "_" and name not in ("count", "index"):
            raise AttributeError(name)
        return super().__getattribute__(name)


def sealed(value: Any) -> Any:
    """A copy that a template can neither change nor grow. A null field becomes a missing one."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        return _Fields({key: sealed(item) for key, item in value.items() if item is not None})
    if isinstance(value, list | tuple):
        return _Items(map(sealed, value))
    return value


def printed(value: Any) -> Any:
    """Callers write JSON, so they get `true` and `["a"]` back, and never Python's `None`."""
    if type(value) is str:
        return NotImplemented
    if value is None or callable(value):
        raise Blank("it prints an empty value")
    if isinstance(value, bool | dict | list | tuple):
        return json.dumps(value, ensure_ascii=False)
    return NotImplemented
