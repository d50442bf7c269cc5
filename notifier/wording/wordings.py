"""Stores versions of templates, and picks the one for a channel and a locale."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from notifier.codes import Channel
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType, Template, Wording
from notifier.wording.rendering import CompiledTemplate, TemplateFault

DEFAULT_LOCALE = "en"

# {locale: {channel: {part: source}}}, as the API takes it.
Templates = Mapping[str, Mapping[str, Mapping[str, Any]]]


class Variables(NamedTuple):
    """What the templates of a type that an app sends can use."""

    names: frozenset[str]
    with_data: bool


def check(templates: Templates, channels: Iterable[int]) -> None:
    """Refuses templates that do not compile, or that leave a channel without default wording."""
    for channel in map(Channel, channels):
        if channel.code not in templates.get(DEFAULT_LOCALE, {}):
            raise Invalid(
                f"templates.{DEFAULT_LOCALE}.{channel.code}",
                f"Each channel needs a template in {DEFAULT_LOCALE}, the default locale.",
            )
    for locale, by_channel in templates.items():
        for code, parts in by_channel.items():
            try:
                CompiledTemplate(Channel.parse(code), parts)
            except TemplateFault as fault:
                field = f"templates.{locale}.{code}.{fault.part}"
                raise Refusal("invalid_template", str(fault), field=field) from None


def save(
    templates: Templates,
    *,
    author: str,
    previous: Wording | None = None,
    type: NotificationType | None = None,
) -> Wording:
    """The version after `previous`, or `previous` itself if nothing has changed."""
    if previous and as_templates(previous) == templates:
        return previous
    version = previous.version + 1 if previous else 1
    wording = Wording.objects.create(type=type, version=version, author=author)
    Template.objects.bulk_create(
        Template(wording=wording, locale=locale, channel=Channel.parse(code), parts=parts)
        for locale, by_channel in templates.items()
        for code, parts in by_channel.items()
    )
    return wording


def as_templates(wording: Wording | None) -> dict[str, dict[str, Any]]:
    templates: dict[str, dict[str, Any]] = {}
    for template in wording.templates.order_by("id") if wording else ():
        templates.setdefault(template.locale, {})[Channel(template.channel).code] = template.parts
    return templates


def pick(wording_id: int | None, channel: int, locale: str) -> CompiledTemplate | None:
    """The template for `pt-BR`, or else for `pt`, or else for the default locale."""
    if wording_id is None:
        return None
    templates = compiled(wording_id)
    while locale and (channel, locale) not in templates:
        locale = locale.rpartition("-")[0]
    return templates.get((channel, locale or DEFAULT_LOCALE))


@lru_cache(maxsize=512)
def compiled(wording_id: int) -> dict[tuple[int, str], CompiledTemplate]:
    return {
        (row.channel, row.locale): CompiledTemplate(Channel(row.channel), row.parts, row.id)
        for row in Template.objects.filter(wording=wording_id)
    }
