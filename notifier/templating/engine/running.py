"""Renders the sources of one message with MiniJinja, in this process or in the helper."""

import re
from collections.abc import Container, Mapping
from functools import lru_cache
from types import BuiltinMethodType
from typing import Any, NamedTuple

import minijinja

from notifier.templating.engine import amendments, local_formats
from notifier.templating.engine.faults import Broken, Runaway, TemplateFault
from notifier.templating.engine.local_formats import Reader, Unformattable
from notifier.templating.template_values import Blank, printed, sealed

FUEL = 100_000
# Of a whole message, which each channel limits further.
_MOST_CHARACTERS = 2_000_000

# The text of each part, by its name.
Texts = dict[str, str]


class Source(NamedTuple):
    name: str
    text: str
    is_html: bool = False


class Script(NamedTuple):
    """Everything that it takes to render a message."""

    parts: tuple[Source, ...]
    layouts: tuple[Source, ...] = ()
    # The names that it takes from outside.
    variables: frozenset[str] = frozenset()


class Runner:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._environments: dict[tuple[bool, str], minijinja.Environment] = {}

    def run(self, values: Mapping[str, Any], reader: Reader | None, known: Texts) -> Texts:
        """Render each part. `values` has the variables that were given, nulls included."""
        if reader:
            local_formats.READER.set(reader)
        used = {name: sealed(value) for name, value in values.items() if value is not None}
        texts, room = dict(known), _MOST_CHARACTERS
        for part in self._script.parts:
            if part.name not in known:
                texts[part.name] = text = self._render_part(part, used, values)
                if (room := room - len(text)) < 0:
                    limit = f"It makes over {_MOST_CHARACTERS:,} characters."
                    raise Runaway(limit, part=part.name)
        return texts

    def _render_part(self, part: Source, used: dict[str, Any], given: Container[str]) -> str:
        try:
            return self._render(part, "strict", used)
        except TemplateFault as fault:
            # `{% if %}` may ask about a null or a missing attribute, but not about a variable
            # that the caller has left out: that is more likely a slip.
            root = re.split(r"\W", fault.variable)[0]
            if not root or (root in self._script.variables and root not in given):
                raise
            return self._render(part, "semi_strict", used)

    def _render(self, part: Source, undefined: str, used: dict[str, Any]) -> str:
        environment = self._environment(part.is_html and bool(self._script.layouts), undefined)
        try:
            return environment.render_template(part.name, **used).replace("\0", "")
        except minijinja.TemplateError as error:
            raise _describe(error, part.name, self._place(error.name or part.name)) from None
        except BaseException as error:
            # A panic in MiniJinja is no `Exception`.
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            cause = str(error) if isinstance(error, Blank | Unformattable) else type(error).__name__
            kind = Runaway if isinstance(error, MemoryError) else TemplateFault
            raise kind(f"The {part.name} cannot be rendered: {cause}.", part=part.name) from None

    def _environment(self, layouts_are_html: bool, undefined: str) -> minijinja.Environment:
        if found := self._environments.get((layouts_are_html, undefined)):
            return found
        parts, layouts, variables = self._script
        escaped = {part.name for part in parts if part.is_html}
        escaped |= {layout.name for layout in layouts if layouts_are_html}
        environment = new_environment(undefined, escaped)
        # Or `{{ range }}` would print the function, where the data lacks that key.
        for name in amendments.FUNCTIONS & variables:
            environment.remove_global(name)
        for source in (*parts, *layouts):
            try:
                environment.add_template(source.name, source.text)
            except minijinja.TemplateError as error:
                where = f" of {self._place(source.name)}" if source in layouts else ""
                part = "" if where else source.name
                raise Broken(f"Line {error.line}{where}: {error.detail}.", part=part) from None
        self._environments[layouts_are_html, undefined] = environment
        return environment

    def _place(self, name: str) -> str:
        is_layout = any(layout.name == name for layout in self._script.layouts)
        return f"the layout {name}" if is_layout else f"the {name}"


def run(script: Script, values: Mapping[str, Any], reader: Reader | None, known: Texts) -> Texts:
    """Render a script in the helper process, which keeps the scripts that it was last asked for."""
    return _runner(script).run(values, reader, known)


_runner = lru_cache(maxsize=32)(Runner)


def new_environment(undefined: Any, escaped: Container[str] = ()) -> minijinja.Environment:
    environment = minijinja.Environment(
        undefined_behavior=undefined,
        fuel=FUEL,
        auto_escape_callback=lambda name: "html" if name in escaped else None,
        finalizer=printed,
        filters=local_formats.FILTERS,
    )
    environment.remove_global("debug")
    # Nulls arrive as missing values, which reach Python as None.
    environment.add_test("none", lambda value: value is None)
    environment.add_test(amendments.IS_METHOD, lambda value: type(value) is BuiltinMethodType)
    environment.add_test(amendments.IS_GIVEN, _is_given)
    environment.add_global(amendments.NOTHING, sealed({}))
    return environment


def _is_given(item: Any, joined: str) -> bool:
    if item is None:
        raise Blank(f"an item of `{joined}` is missing")
    return True


def _describe(error: minijinja.TemplateError, part: str, place: str) -> TemplateFault:
    where = f"line {error.line} of {place}"
    if named := re.search(r"`([^`]+)` is undefined", error.detail or ""):
        variable = named[1].removeprefix(f"{amendments.NOTHING}.")
        return TemplateFault(f"`{variable}` is missing ({where}).", part=part, variable=variable)
    cause = re.sub(r"(?<!^)(?=[A-Z])", " ", error.kind).lower()
    if error.kind.startswith("Unknown"):
        cause = error.detail or cause
    kind = Runaway if error.kind == "OutOfFuel" else TemplateFault
    return kind(f"Cannot render {where}: {cause}.", part=part)
