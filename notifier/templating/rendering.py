"""Renders the templates of one channel and locale into a message."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import jinja2
from django.conf import settings
from markupsafe import Markup

from notifier import channels
from notifier.channels.content import Content
from notifier.channels.spec import Format
from notifier.codes import Channel
from notifier.templating import locales
from notifier.templating.engine import budget, filters, markdown, outline, plain_text, sandbox
from notifier.templating.engine.faults import Broken, TemplateFault, TooLong
from notifier.templating.engine.local_formats import READER, Reader
from notifier.templating.engine.values import Missing, NotSent, from_json

RESERVED_VARIABLES = frozenset({"user", "is_resend", "unsubscribe_url"})
# What `user` has besides the person's attributes.
EXAMPLE_USER = {
    "id": "42",
    "email": "someone@example.com",
    "phone": "+12025550143",
    "locale": "en",
    "timezone": "UTC",
}
MAX_LAYOUTS = 20
# The layout of a Markdown mail that names none.
DEFAULT_LAYOUT = "default"

_PERSONAL = frozenset({"user", "unsubscribe_url"})

# Gives a layout's source, or None if there is no such layout.
LayoutSource = Callable[[str], str | None]
# The text of each source, by its name.
Texts = dict[str, str]


class _Program(NamedTuple):
    """A compiled source, with the layouts and other parts that it may load."""

    template: jinja2.Template
    loadable: dict[str, jinja2.Template]


class CompiledTemplate:
    """The templates of one channel and locale.

    Making one never fails: `render` raises any fault.
    """

    def __init__(
        self,
        channel: Channel,
        parts: Mapping[str, Any],
        template_id: int = 0,
        *,
        locale: str = locales.DEFAULT_LOCALE,
        layouts: LayoutSource = lambda key: None,
    ) -> None:
        self.id = template_id
        self.channel = channel
        self.locale = locale
        self.parts = parts
        self._spec = channels.spec_for(channel)
        parts = {part.name: locale for part in self._spec.parts if part.defaults_to_locale} | {
            **parts
        }
        self._given = [
            (part, parts[part.name])
            for part in self._spec.parts
            if part.name in parts and part.format != Format.LAYOUT
            # A blank `html` and a `markdown` would fill the same field.
            if parts[part.name] or part.format not in (Format.HTML, Format.MARKDOWN)
        ]
        self._sources = {
            name: (source, part.format if part.field == "html" else Format.TEXT)
            for part, given in self._given
            for name, source in sources(part.name, given)
        }
        # The layout into whose block `content` the HTML goes, if any.
        self.body_layout: str = parts.get("layout") or (
            DEFAULT_LAYOUT if parts.get("markdown") else ""
        )
        # The source of each layout that it was compiled with, or None for one that is missing.
        self.layouts: dict[str, str | None] = {}
        own, borrowed = self.outlines(layouts)
        outlines = [*own.values(), *borrowed.values()]

        self.names: frozenset[str] = frozenset().union(*(o.names for o in outlines))
        self.variables: set[str] = {name for o in outlines for name in o.variables}
        self.is_personal = not self.names.isdisjoint(_PERSONAL)
        self.user_fields = EXAMPLE_USER.keys() & {f for o in outlines for f in o.user_fields}
        self.has_local_formats = any(o.has_local_formats for o in outlines)

        # What a layout uses is not traced to the part that loads it.
        self._names_by_source = {n: self.names if o.layouts else o.names for n, o in own.items()}
        self._loaded = {key for o in outlines for key in o.layouts} & own.keys()
        self._exports = tuple((key, name) for key, o in borrowed.items() for name in o.exports)
        self._loaders = {name for name, o in own.items() if o.layouts}
        self._impersonal = [n for n, used in self._names_by_source.items() if not used & _PERSONAL]
        self._unsent: dict[str, Any] = {
            name: f for name, f in filters.FUNCTIONS.items() if name in self.names
        }
        self._unsent |= {name: NotSent(name=name) for name in self.variables}

    def parts_for_everyone(self, variable_names: Iterable[str]) -> frozenset[str]:
        """Return the parts that use no attribute, link or variable of the person's."""
        personal, used = _PERSONAL.union(variable_names), self._names_by_source
        return frozenset(
            part.name
            for part, given in self._given
            if all(personal.isdisjoint(used[name]) for name, _ in sources(part.name, given))
        )

    def outlines(
        self, layouts: LayoutSource | None = None
    ) -> tuple[dict[str, outline.Outline], dict[str, outline.Outline]]:
        """Return the outlines of the template's sources and of its layouts.

        They are too large to keep.
        """
        own = {name: outline.parse(source) for name, (source, _) in self._sources.items()}
        borrowed: dict[str, outline.Outline] = {}
        wanted = [self.body_layout] if self.body_layout else []
        wanted += [key for o in own.values() for key in o.layouts]
        for key in wanted:
            if key not in own and key not in borrowed and len(borrowed) < MAX_LAYOUTS:
                if layouts:
                    self.layouts[key] = layouts(key)
                if (source := self.layouts[key]) is not None:
                    borrowed[key] = outline.parse(source)
                    wanted += borrowed[key].layouts
        return own, borrowed

    def render(
        self,
        variables: Mapping[str, Any],
        locale: str = "",
        zone: str = "",
        shared: Texts | None = None,
        *,
        derive_text: bool = True,
    ) -> Content:
        """Render the message. `locale` and `zone` are the person's, for the local formats.

        Give the same `shared` for people who differ only in `user` and their link. It keeps the
        parts that use neither.
        """
        texts = self._texts(variables, locale, zone, shared or {})
        if shared == {}:
            shared.update((name, texts[name]) for name in self._impersonal)
        fields: dict[str, Any] = {}
        for part, given in self._given:
            value = texts[part.name] if type(given) is str else _filled(part.name, given, texts)
            try:
                fields[part.field] = part.finish(value) if part.finish else value
            except ValueError as error:
                raise TemplateFault(f"The {part.name} {error}.", part=part.name) from None
        if self.body_layout:
            fields["html"] = texts["layout"]
        content = Content(**fields)
        self.check_size(content)
        if derive_text and content.html and not self.parts.get("text"):
            return content._replace(text=plain_text.of_html(content.html))
        return content

    def check_size(self, content: Content) -> None:
        limit = self._spec.size_limit
        if (size := limit.measure(content)) > limit.most:
            raise TooLong(f"The message has {size:,} {limit.unit}; the limit is {limit.most:,}.")
        texts = (content.body, content.title, content.html, content.text, content.template)
        if not (content.silent or any(map(str.strip, texts))):
            raise TemplateFault("The message is empty.")

    def _texts(self, variables: Mapping[str, Any], locale: str, zone: str, known: Texts) -> Texts:
        programs, texts, values = self._programs, self._plain_texts | known, self._unsent.copy()
        for name in self.names:
            if name in variables:
                value = variables[name]
                values[name] = Missing(name=name) if value is None else from_json(value)
        if self.has_local_formats:
            READER.set(Reader(locales.for_formats(locale, self.locale), zone or settings.TIME_ZONE))
        if self.body_layout:
            markdown.PRINTED.set([])
        budget.start()
        for name, (template, loadable) in programs.items():
            if name == "layout":
                values["_content"] = Markup(texts.get("markdown") or texts.get("html", ""))
            if name not in texts:
                texts[name] = sandbox.run(template, values, name, loadable)
        return texts

    @cached_property
    def _plain_texts(self) -> Texts:
        """Return the sources that have no tags, and need no rendering."""
        return {
            name: source.removesuffix("\r\n")
            if source.endswith("\r\n")
            else source.removesuffix("\n")
            for name, (source, format) in self._sources.items()
            if "{" not in source and format != Format.MARKDOWN
        }

    @cached_property
    def _programs(self) -> dict[str, _Program]:
        """Compile the other sources, when the first message needs them."""
        to_run = {n: source for n, source in self._sources.items() if n not in self._plain_texts}
        if self.body_layout:
            extends = f"{{% extends {self.body_layout!r} %}}"
            to_run["layout"] = (
                extends + "{% block content %}{{ _content }}{% endblock %}",
                Format.HTML,
            )
        loadable = {name: (self._sources[name][0], f"the {name}") for name in self._loaded}
        loadable |= {k: (s, f"the layout {k}") for k, s in self.layouts.items() if s is not None}
        programs = {}
        for name, (source, format) in to_run.items():
            loads = loadable if name == "layout" or name in self._loaders else {}
            programs[name] = _Program(
                self._compile(source, f"the {name}", format, name),
                {key: self._compile(*named, format, name) for key, named in loads.items()},
            )
        return programs

    def _compile(self, source: str, name: str, format: Format, part: str) -> jinja2.Template:
        try:
            return sandbox.compile_source(source, name, format, self._exports)
        except Broken as fault:
            where = "" if name == f"the {part}" else f" of {name}"
            raise Broken(str(fault).replace(":", f"{where}:", 1), part=part) from None


def sources(name: str, given: Any) -> Iterator[tuple[str, str]]:
    """Yield each string in a part, with a name such as `body` or `fcm.android.ttl`."""
    if isinstance(given, str):
        yield name, given
    elif isinstance(given, dict | list):
        for key, inner in given.items() if isinstance(given, dict) else enumerate(given):
            yield from sources(_inner_name(name, key), inner)


def _filled(name: str, given: Any, texts: Mapping[str, str]) -> Any:
    """Return the part with each of its strings rendered."""
    if isinstance(given, str):
        return texts[name]
    if isinstance(given, dict):
        return {key: _filled(_inner_name(name, key), inner, texts) for key, inner in given.items()}
    if isinstance(given, list):
        return [_filled(_inner_name(name, i), inner, texts) for i, inner in enumerate(given)]
    return given


def _inner_name(name: str, key: str | int) -> str:
    # The brackets keep `{"a.b": …}` apart from `{"a": {"b": …}}`.
    return f"{name}[{key!r}]" if isinstance(key, int) or "." in key else f"{name}.{key}"
