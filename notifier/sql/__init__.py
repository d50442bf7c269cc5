"""Runs the named statements of the `.sql` file that lies beside a module.

A statement starts at a `-- name: ...` line, and takes `%(parameters)s`. With
`-- name: ..., prepared` its plan is used again, which is for statements that run many times a
second and cost more to plan than to run. With `-- name: ..., by index` it is planned only once, and
may not scan a table: that is for those that read every day's partition, and take long to plan.

Braces are filled in when the file is read: `{Status.SENT}` from `notifier.codes`,
`{channels.SUPPRESSIBLE}` from `notifier.channels`, and `{a_name}` from what the module passes.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import orjson
from django.db import connection
from django.db.backends.utils import CursorWrapper

from notifier import channels, codes
from notifier.sql import prepared

# `hashes.of_address` in SQL, for a row of the address table that is named `a`.
_ADDRESS_DIGEST = (
    """encode(sha256(convert_to(lower(a.value COLLATE "C"), 'UTF8')), 'hex') COLLATE "default" """
)
_CURSORS: dict[str | None, Callable[[], AbstractContextManager[CursorWrapper]]] = {
    # Looked up at each call, since each thread has a connection of its own.
    None: lambda: connection.cursor(),
    "prepared": prepared.cursor,
    "by index": prepared.cursor_by_index,
}


class Statements:
    def __init__(self, module_file: str, **fragments: str) -> None:
        """Read a module's statements.

        Pass `__file__`; a package's `.sql` file is named after the package.
        """
        module, fragments = Path(module_file), {"address_digest": _ADDRESS_DIGEST, **fragments}
        name = module.parent.name if module.stem == "__init__" else module.stem
        source = module.with_name(f"{name}.sql").read_text(encoding="utf-8")
        source = re.sub(r"\{([a-z_]+)\}", lambda match: fragments[match[1]], source)
        source = re.sub(r"\{(\w+)\.([A-Z_]+)\}", _constant, source)
        _, *pieces = re.split(r"^-- name: (\w+)(?:, (.+))?\n", source, flags=re.MULTILINE)
        names, marks, texts = pieces[::3], pieces[1::3], pieces[2::3]
        self.text = dict(zip(names, texts, strict=True))
        self._cursors = {name: _CURSORS[mark] for name, mark in zip(names, marks, strict=True)}

    def run(self, name: str, /, **parameters: Any) -> int:
        """Run a statement, and return the number of rows affected."""
        with self._executed(name, parameters) as cursor:
            return cursor.rowcount

    def rows(self, name: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        with self._executed(name, parameters) as cursor:
            return cursor.fetchall()

    def column(self, name: str, /, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(name, **parameters)]

    @contextmanager
    def _executed(self, name: str, parameters: dict[str, Any]) -> Iterator[CursorWrapper]:
        with self._cursors[name]() as cursor:
            cursor.execute(self.text[name], {k: _adapt(v) for k, v in parameters.items()})
            yield cursor


def _constant(match: re.Match[str]) -> str:
    if match[1] == "channels":
        return ", ".join(str(channel.value) for channel in getattr(channels, match[2]))
    return str(getattr(codes, match[1])[match[2]].value)


def _adapt(value: Any) -> Any:
    # psycopg quotes array elements one by one in Python, which costs more than the query.
    if isinstance(value, list | tuple) and value and isinstance(value[0], int):
        return "{" + orjson.dumps(value)[1:-1].decode() + "}"
    return value
