"""Reads settings from environment variables, with errors that name the variable."""

import os
import re
from collections.abc import Callable
from math import inf
from typing import TypeVar
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

T = TypeVar("T")
N = TypeVar("N", int, float)


def required(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise ImproperlyConfigured(
        f"{name} is not set. Set it (see docs/configuration.md), or start a local stack with "
        "`notifier up` and pass its --data-dir."
    )


def optional(name: str, default: T, parse: Callable[[str], T]) -> T:
    text = os.environ.get(name)
    if not text:
        return default
    try:
        return parse(text)
    except (ValueError, LookupError) as error:
        raise ImproperlyConfigured(f"{name}={text!r} cannot be read: {error}") from None


def comma_separated(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def origins(text: str) -> list[str]:
    """Read origins, and spell them as a browser's `Origin` header does."""
    found = []
    for given in comma_separated(text):
        if not (parts := re.fullmatch(r"([a-z][a-z0-9+.-]*)://([^/*?#\s]+)/?", given.lower())):
            raise ValueError(f"{given} must be a scheme and one host, as in https://example.com")
        scheme, host = parts.groups()
        usual_port = {"http": ":80", "https": ":443"}.get(scheme, "")
        found.append(f"{scheme}://{host.removesuffix(usual_port)}")
    return found


def at_least(lowest: N) -> Callable[[str], N]:
    def parse(text: str) -> N:
        if not lowest <= (number := type(lowest)(text)) < inf:
            raise ValueError(f"it must be {lowest} or more")
        return number

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.upper() not in choices:
            raise ValueError(f"it must be one of {', '.join(choices)}")
        return text.upper()

    return parse


def flag(text: str) -> bool:
    return one_of("TRUE", "FALSE", "1", "0")(text) in ("TRUE", "1")


def url(name: str, *schemes: str) -> str:
    """Read a URL with one of these schemes.

    The error does not quote it, since it may hold a password.
    """
    text, beginnings = required(name), tuple(f"{scheme}://" for scheme in schemes)
    try:
        urlsplit(text).port  # noqa: B018
    except ValueError:
        raise ImproperlyConfigured(
            f"{name} has no readable host and port. Percent-encode any password in it."
        ) from None
    if not text.startswith(beginnings):
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(beginnings)}")
    return text
