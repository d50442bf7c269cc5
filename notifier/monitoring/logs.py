"""One JSON object a line, with no addresses, tokens or codes.

Exceptions and request paths can quote anything, so only their safe parts are written.
"""

import logging
import re
import time
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import orjson
import psycopg
from django.core.exceptions import ImproperlyConfigured
from kombu.exceptions import OperationalError as BrokerError
from redis import exceptions as redis_errors

REPEAT_SECONDS = 5

# These speak of code, settings and servers, and not of the values that passed through them.
_SAFE_TO_QUOTE = (
    AttributeError,
    BrokerError,
    ImportError,
    ImproperlyConfigured,
    NameError,
    redis_errors.ConnectionError,
    redis_errors.TimeoutError,
)
# A net under libraries' own messages: mailboxes, phone numbers, and the passwords in URLs.
_PERSONAL = re.compile(r"[^\s@<>'\"(/]{1,200}@[\w.-]+|\+\d{7,15}")


class JsonFormatter(logging.Formatter):
    """Formats a record as JSON. Pass `extra={"fields": {...}}` to add keys to a line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _PERSONAL.sub("[hidden]", _message(record)),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["errors"] = [
                {"error": describe(error), "at": _frames(error)}
                for error in _chain(record.exc_info[1])
            ]
        return orjson.dumps(line, default=str).decode()


class DropRepeats(logging.Filter):
    """Drops a warning that was just logged, as every request logs the same one in an outage."""

    def __init__(self) -> None:
        super().__init__()
        self._period = 0.0
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.exc_info or hasattr(record, "fields"):
            return True
        if (period := time.monotonic() // REPEAT_SECONDS) != self._period:
            self._period, self._seen = period, set()
        message = _message(record)
        is_new = message not in self._seen
        self._seen.add(message)
        return is_new


def describe(error: BaseException) -> str:
    """Return an exception's class, with as much of its text as cannot hold a person's data."""
    cause = error.__cause__ if isinstance(error.__cause__, psycopg.Error) else error
    text = ""
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        names = (cause.diag.table_name, cause.diag.column_name, cause.diag.constraint_name)
        text = " ".join(filter(None, (type(cause).__name__, cause.sqlstate, *names)))
    elif isinstance(cause, (psycopg.OperationalError, *_SAFE_TO_QUOTE)):
        text = str(cause).partition("\n")[0]
    elif isinstance(cause, OSError):
        text = cause.strerror or ""
    return f"{type(error).__name__}: {text}".removesuffix(": ")


def _message(record: logging.LogRecord) -> str:
    if request := getattr(record, "request", None):
        match = getattr(request, "resolver_match", None)
        route = f"/{match.route}" if match else "an unknown route"
        return f"{request.method} {route} answered {getattr(record, 'status_code', 500)}"
    if record.name == "celery.app.trace" and (task := getattr(record, "data", None)):
        return f"Task {task['name']} {task.get('description', 'ended')}"
    message, arguments = str(_safe(record.msg)), record.args
    if isinstance(arguments, tuple):
        arguments = tuple(map(_safe, arguments))
    text = message % arguments if arguments else message
    # Libraries follow the first line with stacks, and with the reprs of tasks and their arguments.
    return text.partition("\n")[0].encode(errors="replace").decode()


def _safe(value: Any) -> Any:
    return describe(value) if isinstance(value, BaseException) else value


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(5):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _frames(error: BaseException) -> list[str]:
    return [
        f"{frame.f_globals.get('__name__')}:{number} {frame.f_code.co_name}"
        for frame, number in traceback.walk_tb(error.__traceback__)
    ]
