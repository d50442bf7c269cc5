"""Compiles and renders the templates of one channel and locale."""

import re
from collections.abc import Container, Mapping
from functools import cached_property
from typing import Any

import minijinja

from notifier import channels
from notifier.channels.content import Content
from notifier.channels.spec import Format
from notifier.codes import Channel
from notifier.wording.template_values import Blank, printed, sealed

FUEL = 100_000
RESERVED_VARIABLES = frozenset({"user", "is_resend", "unsubscribe_url"})

_LINE_BREAKS = re.compile(r"\s*[\x00-\x1f\x7f\x85\u2028\u2029]+\s*")


class TemplateFault(Exception):
    """A template does not compile or render. The message never quotes a variable's value."""

    def __init__(self, message: str, *, part: str = "", variable: str = "") -> None:
        super().__init__(message)
        self.part = part
        self.variable = variable


class CompiledTemplate:
    def __init__(self, channel: Channel, parts: Mapping[str, Any], template_id: int = 0) -> None:
        self.id = template_id
        self.channel = channel
        self._spec = channels.of(channel)
        formats = {part.name: part.format for part in self._spec.parts if part.name in parts}
        self._texts = [name for name in formats if formats[name] != Format.PAIRS]
        self._pairs = {name: list(parts[name]) for name in formats if name not in self._texts}
        self._lines = [name for name in formats if formats[name] == Format.LINE]
        self._escaped = {name for name in formats if formats[name] == Format.HTML}
        self._sources = {name: parts[name] for name in self._texts}
        for name, keys in self._pairs.items():
            self._sources |= {f"{name}.{key}": parts[name][key] for key in keys}
        self._strict = self._compile("strict")
        used = {name: self._strict.undeclared_variables_in_template(name) for name in self._sources}
        self.variables: set[str] = set().union(*used.values())
        # A part that uses no variable is rendered once.
        self._fixed: dict[str, str | None] = {name: None for name in used if not used[name]}
        self.is_personal = not self.variables.isdisjoint({"user", "unsubscribe_url"})

    def render(self, variables: Mapping[str, Any]) -> Content:
        used = {
            name: sealed(value)
            for name in self.variables
            if (value := variables.get(name)) is not None
        }
        parts: dict[str, Any] = {n: self._render_part(n, used, variables) for n in self._texts}
        for name, keys in self._pairs.items():
            parts[name] = {key: self._render_part(f"{name}.{key}", used, variables) for key in keys}
        for name in self._lines:
            parts[name] = _LINE_BREAKS.sub(" ", parts[name]).strip()
        content = Content(**parts)
        self._check_size(content)
        return content

    @cached_property
    def _lenient(self) -> minijinja.Environment:
        return self._compile("semi_strict")

    def _compile(self, undefined: Any) -> minijinja.Environment:
        environment = minijinja.Environment(
            undefined_behavior=undefined,
            fuel=FUEL,
            auto_escape_callback=lambda name: "html" if name in self._escaped else None,
            finalizer=printed,
        )
        environment.remove_global("debug")
        # Nulls arrive as missing values, which reach Python as None.
        environment.add_test("none", lambda value: value is None)
        for name, source in self._sources.items():
            try:
                environment.add_template(name, source)
            except minijinja.TemplateError as error:
                raise TemplateFault(f"Line {error.line}: {error.detail}.", part=name) from None
        return environment

    def _render_part(self, name: str, used: dict[str, Any], given: Container[str]) -> str:
        if (text := self._fixed.get(name)) is not None:
            return text
        try:
            text = _render(self._strict, name, used)
        except TemplateFault as fault:
            # `{% if %}` may ask about a null or a missing attribute, but not about a variable
            # that the caller has left out: that is more likely a slip.
            root = re.split(r"\W", fault.variable)[0]
            if not root or (root in self.variables and root not in given):
                raise
            return _render(self._lenient, name, used)
        if name in self._fixed:
            self._fixed[name] = text
        return text

    def _check_size(self, content: Content) -> None:
        limit = self._spec.size_limit
        if (size := limit.measure(content)) > limit.most:
            raise TemplateFault(
                f"The message has {size:,} {limit.unit}; the limit is {limit.most:,}."
            )
        if not any(map(str.strip, (content.title, content.body, content.text, content.html))):
            raise TemplateFault("The message is empty.")


def _render(environment: minijinja.Environment, part: str, variables: dict[str, Any]) -> str:
    try:
        return environment.render_template(part, **variables).replace("\0", "")
    except minijinja.TemplateError as error:
        raise _describe(error, part) from None
    except Exception as error:
        cause = "it prints an empty value" if isinstance(error, Blank) else type(error).__name__
        raise TemplateFault(f"The {part} cannot be rendered: {cause}.", part=part) from None


def _describe(error: minijinja.TemplateError, part: str) -> TemplateFault:
    where = f"line {error.line} of the {part}"
    if named := re.fullmatch(r"`(.+)` is undefined", error.detail or ""):
        return TemplateFault(f"`{named[1]}` is missing ({where}).", part=part, variable=named[1])
    cause = re.sub(r"(?<!^)(?=[A-Z])", " ", error.kind).lower()
    if error.kind.startswith("Unknown"):
        cause = error.detail or cause
    return TemplateFault(f"Cannot render {where}: {cause}.", part=part)
