"""Compiles and renders the templates of one channel and locale."""

import re
from collections.abc import Mapping
from typing import Any

import minijinja
import orjson

from notifier.codes import Channel
from notifier.content import Content

FUEL = 100_000
MAX_SMS_CHARACTERS = 1600
# Providers allow 4,096 bytes, their own keys included.
MAX_PUSH_BYTES = 3900
MAX_EMAIL_CHARACTERS = 1_000_000
RESERVED_VARIABLES = frozenset({"user", "is_resend", "unsubscribe_url"})

_LINE_BREAKS = re.compile(r"\s*[\x00-\x1f\x7f\x85\u2028\u2029]+\s*")


class TemplateFault(Exception):
    """A template does not compile or render. The message never quotes a variable's value."""

    def __init__(self, message: str, *, part: str = "", variable: str = "") -> None:
        super().__init__(message)
        self.part = part
        self.variable = variable


class _NullPrinted(Exception):
    pass


class CompiledTemplate:
    def __init__(self, channel: Channel, parts: Mapping[str, Any], template_id: int = 0) -> None:
        self.id = template_id
        self.channel = channel
        self.variables: set[str] = set()
        self._parts = [name for name in parts if name != "data"]
        self._data_keys = list(parts.get("data", {}))
        self._environment = minijinja.Environment(
            undefined_behavior="strict",
            fuel=FUEL,
            auto_escape_callback=lambda name: "html" if name == "html" else None,
            finalizer=_refuse_null,
        )
        sources = {name: parts[name] for name in self._parts}
        sources |= {f"data.{key}": parts["data"][key] for key in self._data_keys}
        for name, source in sources.items():
            try:
                self._environment.add_template(name, source)
            except minijinja.TemplateError as error:
                raise TemplateFault(f"Line {error.line}: {error.detail}.", part=name) from None
            self.variables |= self._environment.undeclared_variables_in_template(name)
        self.is_personal = not self.variables.isdisjoint({"user", "unsubscribe_url"})

    def render(self, variables: Mapping[str, Any]) -> Content:
        used = {name: variables[name] for name in self.variables if name in variables}
        parts = {name: self._render_part(name, used) for name in self._parts}
        data = {key: self._render_part(f"data.{key}", used) for key in self._data_keys}
        if "subject" in parts:
            parts["subject"] = _LINE_BREAKS.sub(" ", parts["subject"]).strip()
        content = Content(data=data, **parts)
        self._check_size(content)
        return content

    def _render_part(self, name: str, variables: dict[str, Any]) -> str:
        try:
            try:
                return self._environment.render_template(name, **variables)
            except _NullPrinted:
                # Without its nulls the template takes its default(), or names the variable.
                return self._environment.render_template(name, **_without_nulls(variables))
        except minijinja.TemplateError as error:
            raise _describe(error, name) from None
        except Exception as error:
            # Templates can call the methods of Python's strings and lists, which raise anything.
            cause = "an empty value" if isinstance(error, _NullPrinted) else type(error).__name__
            raise TemplateFault(f"The {name} cannot be rendered: {cause}.", part=name) from None

    def _check_size(self, content: Content) -> None:
        if self.channel == Channel.SMS:
            size, limit, unit = len(content.body), MAX_SMS_CHARACTERS, "characters"
        elif self.channel == Channel.PUSH:
            size = len(orjson.dumps([content.title, content.body, content.data]))
            limit, unit = MAX_PUSH_BYTES, "bytes"
        else:
            size = len(content.subject) + len(content.text) + len(content.html)
            limit, unit = MAX_EMAIL_CHARACTERS, "characters"
        if size > limit:
            raise TemplateFault(f"The message has {size:,} {unit}; the limit is {limit:,}.")
        if not any(map(str.strip, (content.title, content.body, content.text, content.html))):
            raise TemplateFault("The message is empty.")


def _refuse_null(value: Any) -> Any:
    if value is None or callable(value):
        raise _NullPrinted
    return NotImplemented


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def _describe(error: minijinja.TemplateError, part: str) -> TemplateFault:
    where = f"line {error.line} of the {part}"
    if named := re.fullmatch(r"`(.+)` is undefined", error.detail or ""):
        return TemplateFault(f"`{named[1]}` is missing ({where}).", part=part, variable=named[1])
    cause = re.sub(r"(?<!^)(?=[A-Z])", " ", error.kind).lower()
    if error.kind.startswith("Unknown"):
        cause = error.detail or cause
    return TemplateFault(f"Cannot render {where}: {cause}.", part=part)
