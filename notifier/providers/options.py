"""Reads one account's section of the providers file, with errors that name the option."""

import math
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

_URL = re.compile(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/\S*)?")


class Options:
    def __init__(
        self, account: str, values: dict[str, Any], *, folder: Path = Path(), webhook_url: str = ""
    ) -> None:
        self.account = account
        self.webhook_url = webhook_url
        # What works less well than the file's author may think.
        self.warnings: list[str] = []
        self._values = values
        self._folder = folder
        self._read: set[str] = set()

    def text(self, name: str, default: str | None = None) -> str:
        value = self._get(name, default)
        if isinstance(value, bool) or not isinstance(value, str | int):
            self.refuse(name, "must be text")
        return str(value)

    def number(self, name: str, default: float | None = None, *, zero: bool = False) -> float:
        value = self._get(name, default)
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number) or number < 0 or (number == 0 and not zero):
            self.refuse(name, "must be a number" + (", zero or more" if zero else " above zero"))
        return number

    def flag(self, name: str, default: bool) -> bool:
        value = str(self._get(name, default)).lower()
        if value not in ("true", "false", "1", "0"):
            self.refuse(name, "must be true or false")
        return value in ("true", "1")

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.text(name, default)
        if value not in choices:
            self.refuse(name, f"must be one of {', '.join(choices)}")
        return value

    def choices(self, name: str, choices: Collection[str]) -> list[str]:
        """Read an option that lists some of the choices. The default is all of them."""
        chosen = self.words(name, list(choices))
        if not chosen or any(word not in choices for word in chosen):
            self.refuse(name, f"must list some of {', '.join(choices)}")
        return chosen

    def words(self, name: str, default: list[str]) -> list[str]:
        """Read a list, or one text with commas or spaces, as an environment variable would give."""
        value = self._get(name, default)
        words = value.replace(",", " ").split() if isinstance(value, str) else value
        if not isinstance(words, list):
            self.refuse(name, "must be a list")
        return [str(word) for word in words]

    def url(self, name: str, default: str | None = None) -> str:
        value = self.text(name, default).rstrip("/")
        if value != default and not _URL.fullmatch(value):
            self.refuse(name, "must be an http or https URL")
        return value

    def file(self, name: str) -> Path:
        """Read a file's path, which may be relative to the providers file."""
        path = self._folder / Path(self.text(name)).expanduser()
        if not path.is_file() or not os.access(path, os.R_OK):
            self.refuse(name, f"names {path}, which cannot be read")
        return path

    def optional_file(self, name: str) -> Path | None:
        return self.file(name) if self.text(name, "") else None

    def table(self, name: str) -> dict[str, Any]:
        """Read a table of values to pass on to a library as they are."""
        value = self._get(name, {})
        if not isinstance(value, dict):
            self.refuse(name, "must be a table")
        return value

    def webhook_url_for(self, provider_url: str) -> str:
        """Return where the provider at this URL should send receipts, or "" if it cannot."""
        if self.webhook_url and _is_loopback(self.webhook_url) and not _is_loopback(provider_url):
            self.warnings.append(
                "It asks for no receipts, as its provider cannot reach a loopback address."
                " Set NOTIFIER_PUBLIC_URL to a public one."
            )
            return ""
        return self.webhook_url

    def refuse(self, name: str, problem: str) -> NoReturn:
        raise ImproperlyConfigured(f"Providers file, [{self.account}]: `{name}` {problem}.")

    def refuse_unread(self) -> None:
        for name in sorted(self._values.keys() - self._read):
            self.refuse(name, f"is not an option here; these are: {', '.join(sorted(self._read))}")

    def _get(self, name: str, default: Any) -> Any:
        self._read.add(name)
        value = self._values.get(name, default)
        if value is None:
            self.refuse(name, "is missing")
        return self._resolve(name, value)

    def _resolve(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._resolve(f"{name}.{key}", item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._resolve(name, item) for item in value]
        if isinstance(value, str) and value.startswith("env:"):
            if value[4:] not in os.environ:
                self.refuse(name, f"needs the environment variable {value[4:]}, which is not set")
            return os.environ[value[4:]]
        return value


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return bool(re.fullmatch(r"(.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1", host))
