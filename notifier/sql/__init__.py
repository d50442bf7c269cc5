"""Runs the named statements of `.sql` files.

A statement starts at a `-- name: ...` line. It takes `%(parameters)s`, and may use a constant
of `notifier.codes` as `{Status.SENT}`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import orjson
from django.db import connection
from django.db.backends.utils import CursorWrapper

from notifier import codes


class Statements:
    def __init__(self, name: str, package: str = "notifier") -> None:
        source = (files(package) / "sql" / f"{name}.sql").read_text(encoding="utf-8")
        source = re.sub(r"\{([A-Z]\w+)\.([A-Z_]+)\}", _constant, source)
        _, *pieces = re.split(r"^-- name: (\w+)\n", source, flags=re.MULTILINE)
        self.text = dict(zip(pieces[::2], pieces[1::2], strict=True))

    def run(self, name: str, /, **parameters: Any) -> int:
        """Returns the number of rows affected."""
        with self._executed(name, parameters) as cursor:
            return cursor.rowcount

    def rows(self, name: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        with self._executed(name, parameters) as cursor:
            return cursor.fetchall()

    def column(self, name: str, /, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(name, **parameters)]

    @contextmanager
    def _executed(self, name: str, parameters: dict[str, Any]) -> Iterator[CursorWrapper]:
        with connection.cursor() as cursor:
            cursor.execute(self.text[name], {k: _adapt(v) for k, v in parameters.items()})
            yield cursor


def _constant(match: re.Match[str]) -> str:
    return str(getattr(codes, match[1])[match[2]].value)


def _adapt(value: Any) -> Any:
    # psycopg quotes array elements one by one in Python, which costs more than the query.
    if isinstance(value, list | tuple) and value and isinstance(value[0], int):
        return "{" + orjson.dumps(value)[1:-1].decode() + "}"
    return value
