"""Reads settings from environment variables, with errors that name the variable."""

import os
from collections.abc import Callable
from typing import TypeVar

from django.core.exceptions import ImproperlyConfigured

T = TypeVar("T")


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


def at_least(lowest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if (number := int(text)) < lowest:
            raise ValueError(f"it must be {lowest} or more")
        return number

    return parse
