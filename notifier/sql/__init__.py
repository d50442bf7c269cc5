"""Runs the named statements of `.sql` files.

A statement starts at a `-- name: ...` line. It takes `%(parameters)s`, and may use a constant
of `notifier.codes` as `{Status.SENT}`. With `-- name: ..., prepared` its plan is used again,
which is for statements that run many times a second and cost more to plan than to run.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import compress
from typing import Any

import orjson
from django.db import connection
from django.db.backends.utils import CursorWrapper

from notifier import codes
from notifier.sql import prepared


class Statements:
    def __init__(self, name: str, package: str = "notifier") -> None:
        source = (files(package) / "sql" / f"{name}.sql").read_text(encoding="utf-8")
        source = re.sub(r"\{([A-Z]\w+)\.([A-Z_]+)\}", _constant, source)
        _, *pieces = re.split(r"^-- name: (\w+)(, prepared)?\n", source, flags=re.MULTILINE)
        names, marks, texts = pieces[::3], pieces[1::3], pieces[2::3]
        self.text = dict(zip(names, texts, strict=True))
        self._prepared = set(compress(names, marks))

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
        with prepared.cursor() if name in self._prepared else connection.cursor() as cursor:
            cursor.execute(self.text[name], {k: _adapt(v) for k, v in parameters.items()})
            yield cursor


def _constant(match: re.Match[str]) -> str:
    return str(getattr(codes, match[1])[match[2]].value)


def _adapt(value: Any) -> Any:
    # psycopg quotes array elements one by one in Python, which costs more than the query.
    if isinstance(value, list | tuple) and value and isinstance(value[0], int):
        return "{" + orjson.dumps(value)[1:-1].decode() + "}"
    return value
