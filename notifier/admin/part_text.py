"""Converts a template's parts between their stored form and the text that staff type."""

import json
from typing import Any

from django import forms

from notifier.channels.spec import Format, Part
from notifier.errors import Refusal
from notifier.validation.storable import check_storable


def write(part: Part, value: Any) -> str:
    match part.format:
        case Format.LIST:
            return "\n".join(value)
        case Format.PAIRS:
            return "\n".join(f"{name} = {text}" for name, text in value.items())
        case Format.GROUPS:
            pairs = ((group, *pair) for group in value for pair in value[group].items())
            return "\n".join(f"{group}.{name} = {text}" for group, name, text in pairs)
        case Format.JSON:
            return json.dumps(value, ensure_ascii=False)
        case Format.FLAG:
            return "yes" if value else ""
    return str(value) or part.blank_word


def read(part: Part, text: str) -> Any:
    match part.format:
        case Format.LIST:
            return [line.strip() for line in text.split("\n") if line.strip()]
        case Format.PAIRS:
            return read_pairs(text)
        case Format.GROUPS:
            return _read_groups(text)
        case Format.JSON:
            return read_json(text, part.name)
        case Format.FLAG:
            return True
        case Format.WHOLE if text.strip().isdecimal() and len(text) < 20:
            return int(text)
    return "" if part.blank_word and text.strip() == part.blank_word else text


def read_pairs(text: str) -> dict[str, str]:
    pairs = {}
    for line in filter(str.strip, text.split("\n")):
        name, equals, value = line.partition("=")
        if not equals:
            raise forms.ValidationError(f"Write “{line.strip()}” as name = value.")
        pairs[name.strip()] = value.strip()
    return pairs


def read_json(text: str, name: str) -> Any:
    try:
        value = json.loads(text)
        check_storable(value)
    except (ValueError, RecursionError, Refusal) as error:
        raise forms.ValidationError(f"The {name} cannot be read as JSON. {error}") from None
    return value


def _read_groups(text: str) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {}
    for path, value in read_pairs(text).items():
        group, dot, name = path.partition(".")
        if not dot:
            raise forms.ValidationError(f"Write “{path}” with its kind, as in vonage.{path}.")
        groups.setdefault(group, {})[name] = value
    return groups
