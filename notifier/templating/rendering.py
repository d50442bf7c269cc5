"""Renders the templates of one channel and locale into a message."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import orjson
from django.conf import settings

from notifier import channels
from notifier.channels.content import Content
from notifier.channels.spec import Format
from notifier.codes import Channel
from notifier.templating import locales
from notifier.templating.engine import containment, outline, plain_text, running
from notifier.templating.engine.breaker import Breaker
from notifier.templating.engine.faults import TemplateFault, TooLong
from notifier.templating.engine.local_formats import Reader
from notifier.templating.engine.running import Runner, Script, Source, Texts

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

_PERSONAL = frozenset({"user", "unsubscribe_url"})
_PLAIN_TEXT_SECONDS = 2

# Gives a layout's source, or None if there is no such layout.
LayoutSource = Callable[[str], str | None]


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
        self._given = [(part, parts[part.name]) for part in self._spec.parts if part.name in parts]
        self._derives_text = bool(parts.get("html")) and not parts.get("text")
        # The source of each layout that it was compiled with, or None for one that is missing.
        self.layouts: dict[str, str | None] = {}
        own, borrowed = self.outlines(layouts)
        outlines = [*own.values(), *borrowed.values()]

        self.names: frozenset[str] = frozenset().union(*(o.names for o in outlines))
        self.variables: set[str] = {name for o in outlines for name in o.variables}
        self.is_personal = not self.names.isdisjoint(_PERSONAL)
        self.user_fields = EXAMPLE_USER.keys() & _read_of_user(outlines)
        self.has_local_formats = any(o.has_local_formats for o in outlines)

        html = {part.name for part in self._spec.parts if part.format == Format.HTML}
        self.script = Script(
            tuple(Source(n, o.amended, n in html) for n, o in own.items()),
            tuple(Source(key, o.amended) for key, o in borrowed.items()),
            frozenset(self.variables),
        )
        standalone = {name: o for name, o in own.items() if not _may_load_another(o)}
        self._impersonal = [n for n, o in standalone.items() if o.names.isdisjoint(_PERSONAL)]
        # A part that uses no variable is rendered once.
        self._fixed = [n for n, o in standalone.items() if not (o.names or o.has_local_formats)]
        self._fixed_texts: Texts = {}
        self._runner = Runner(self.script)
        # Each source has a budget of its own, so a template with many must make do with less.
        sharing = 1 + sum(bool(o.tree) for o in outlines) // 8
        self._safe_data_size = min((o.safe_data_size for o in outlines), default=0) // sharing
        self._breaker = Breaker()

    @property
    def is_costly(self) -> bool:
        """Return whether this always renders in the helper process, where it may take long."""
        return not self._safe_data_size

    def parts_for_everyone(self, variable_names: Iterable[str]) -> frozenset[str]:
        """Return the parts that use no attribute, link or variable of the person's."""
        personal, (own, _) = _PERSONAL.union(variable_names), self.outlines()
        # What a layout uses is not traced to the part that loads it.
        names = {n: self.names if _may_load_another(o) else o.names for n, o in own.items()}
        return frozenset(
            part.name
            for part, given in self._given
            if all(personal.isdisjoint(names[name]) for name, _ in sources(part.name, given))
        )

    def outlines(
        self, layouts: LayoutSource | None = None
    ) -> tuple[dict[str, outline.Outline], dict[str, outline.Outline]]:
        """Return the outlines of the template's sources and of its layouts.

        They are too large to keep.
        """
        own = {
            name: outline.parse(source)
            for part, given in self._given
            for name, source in sources(part.name, given)
        }
        borrowed: dict[str, outline.Outline] = {}
        wanted = [key for o in own.values() for key in o.layouts]
        for key in wanted:
            if key not in own and key not in borrowed and len(borrowed) < MAX_LAYOUTS:
                if layouts:
                    self.layouts[key] = layouts(key)
                if (source := self.layouts[key]) is not None:
                    borrowed[key] = _layout_outline(source)
                    wanted += borrowed[key].layouts
        return own, borrowed

    def render(
        self,
        variables: Mapping[str, Any],
        locale: str = "",
        zone: str = "",
        shared: Texts | None = None,
    ) -> Content:
        """Render the message. `locale` and `zone` are the person's, for the local formats.

        Give the same `shared` for people who differ only in `user` and their link. It keeps the
        parts that use neither.
        """
        texts = self._texts(variables, locale, zone, shared or self._fixed_texts)
        if self._fixed and not self._fixed_texts:
            self._fixed_texts = {name: texts[name] for name in self._fixed}
        if shared == {}:
            shared.update((name, texts[name]) for name in self._impersonal)
        fields: dict[str, Any] = {}
        for part, given in self._given:
            value = texts[part.name] if type(given) is str else _filled(part.name, given, texts)
            try:
                fields[part.field] = part.finish(value) if part.finish else value
            except ValueError as error:
                raise TemplateFault(f"The {part.name} {error}.", part=part.name) from None
        if self._derives_text:
            with self._breaker.guarding(fields["html"]):
                fields["text"] = _plain_text(fields["html"])
        content = Content(**fields)
        self._check_size(content)
        return content

    def _texts(self, variables: Mapping[str, Any], locale: str, zone: str, known: Texts) -> Texts:
        values = {name: variables[name] for name in self.names if name in variables}
        reader = None
        if self.has_local_formats:
            reader = Reader(locales.for_formats(locale, self.locale), zone or settings.TIME_ZONE)
        if _size(values) <= self._safe_data_size:
            return self._runner.run(values, reader, known)
        with self._breaker.guarding((values, reader)):
            return containment.run(running.run, self.script, values, reader, known)

    def _check_size(self, content: Content) -> None:
        limit = self._spec.size_limit
        if (size := limit.measure(content)) > limit.most:
            raise TooLong(f"The message has {size:,} {limit.unit}; the limit is {limit.most:,}.")
        texts = (content.title, content.body, content.text, content.html)
        if not (content.silent or any(map(str.strip, texts))):
            raise TemplateFault("The message is empty.")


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


def _read_of_user(outlines: list[outline.Outline]) -> set[str]:
    if any(o.user_fields is None and "user" in o.names for o in outlines):
        return {word for o in outlines for word in o.words}
    return {name for o in outlines for name in o.user_fields or ()}


def _size(values: dict[str, Any]) -> float:
    try:
        return len(orjson.dumps(values))
    except TypeError:
        # Such as a number of more than 64 bits.
        return math.inf


def _may_load_another(source: outline.Outline) -> bool:
    return bool(source.fault or (source.tree and outline.loads(source.tree)))


_layout_outline = lru_cache(maxsize=MAX_LAYOUTS)(outline.parse)


@lru_cache(maxsize=4)
def _plain_text(html: str) -> str:
    return containment.run(plain_text.of_html, html, seconds=_PLAIN_TEXT_SECONDS)
