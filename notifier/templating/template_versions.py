"""Stores versions of templates, and picks the one for a channel and a locale."""

import time
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from notifier.codes import Channel
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType, Template, TemplateVersion
from notifier.templating import checking, layouts, locales
from notifier.templating.locales import DEFAULT_LOCALE
from notifier.templating.rendering import CompiledTemplate, TemplateFault

# {locale: {channel: {part: source}}}, as the API takes it.
Templates = Mapping[str, Mapping[str, Mapping[str, Any]]]

# For all the templates of one wording together.
_CHECK_SECONDS = 20


def check(
    templates: Templates,
    channels: Iterable[int],
    *,
    known: checking.Variables | None = None,
    is_mandatory: bool = False,
    stored: Templates | None = None,
) -> None:
    """Refuse templates that could never render, or that leave a channel without a default locale.

    Those that are the same as in `stored` pass, so that old wording stops no other change.
    """
    for channel in map(Channel, channels):
        if channel.code not in templates.get(DEFAULT_LOCALE, {}):
            raise Invalid(
                f"templates.{DEFAULT_LOCALE}.{channel.code}",
                f"Each channel needs a template in {DEFAULT_LOCALE}, the default locale.",
            )
    deadline = time.monotonic() + _CHECK_SECONDS
    for locale, by_channel in templates.items():
        for code, parts in by_channel.items():
            if stored and stored.get(locale, {}).get(code) == parts:
                continue
            if time.monotonic() > deadline:
                raise Invalid("templates", "These take too long to check. Share text in a layout.")
            try:
                template = unsaved(Channel.parse(code), parts, locale)
                checking.check(template, known, is_mandatory=is_mandatory)
            except TemplateFault as fault:
                field = ".".join(filter(None, ["templates", locale, code, fault.part]))
                raise Refusal("invalid_template", str(fault), field=field) from None


def unsaved(channel: Channel, parts: Mapping[str, Any], locale: str) -> CompiledTemplate:
    """Compile a template that is still to be checked.

    One that is too long to read raises `TemplateFault`.
    """
    checking.check_length(parts)
    return CompiledTemplate(channel, parts, locale=locale, layouts=layouts.stored)


def save(
    templates: Templates,
    *,
    author: str,
    previous: TemplateVersion | None = None,
    type: NotificationType | None = None,
    variant: str = "",
    group: int | None = None,
) -> TemplateVersion:
    """Save templates as the version after `previous`, or return that if nothing has changed."""
    if previous and previous.variant == variant and as_templates(previous) == templates:
        return previous
    version = previous.version + 1 if previous else 1
    template_version = TemplateVersion.objects.create(
        type=type, version=version, author=author, variant=variant, group=group
    )
    Template.objects.bulk_create(
        Template(
            template_version=template_version,
            locale=locale,
            channel=Channel.parse(code),
            parts=parts,
        )
        for locale, by_channel in templates.items()
        for code, parts in by_channel.items()
    )
    return template_version


def as_templates(template_version: TemplateVersion | None) -> dict[str, dict[str, Any]]:
    templates: dict[str, dict[str, Any]] = {}
    for template in template_version.templates.order_by("id") if template_version else ():
        templates.setdefault(template.locale, {})[Channel(template.channel).code] = template.parts
    return templates


def pick(template_version_id: int | None, channel: int, locale: str) -> CompiledTemplate | None:
    """Return the template in the nearest locale, or else in the default one."""
    return nearest(on_channel(template_version_id, channel), locale)


def nearest(by_locale: Mapping[str, CompiledTemplate], locale: str) -> CompiledTemplate | None:
    return by_locale.get(locales.nearest(locale, tuple(by_locale)) or DEFAULT_LOCALE)


def on_channel(
    template_version_id: int | None, channel: int, *, check_now: bool = False
) -> dict[str, CompiledTemplate]:
    """Return a version's templates by locale.

    `check_now` notices even a layout that has just changed.
    """
    if template_version_id is None:
        return {}
    by_locale = _compiled(template_version_id, channel)
    keys = {key for template in by_locale.values() for key in template.layouts}
    sources = {key: layouts.current(key, check_now=check_now) for key in keys}
    for locale, template in by_locale.items() if keys else ():
        if not template.layouts.items() <= sources.items():
            by_locale[locale] = with_layouts(template.channel, template.parts, template.id, locale)
    return by_locale


def compiled(template_version_id: int) -> dict[tuple[int, str], CompiledTemplate]:
    return {
        (channel, locale): template
        for channel in Channel
        for locale, template in on_channel(template_version_id, channel).items()
    }


def with_layouts(
    channel: Channel, parts: Mapping[str, Any], template_id: int, locale: str
) -> CompiledTemplate:
    """Compile a stored template, with its layouts as they are now."""
    return CompiledTemplate(channel, parts, template_id, locale=locale, layouts=layouts.current)


@lru_cache(maxsize=1536)
def _compiled(template_version_id: int, channel: int) -> dict[str, CompiledTemplate]:
    return {
        row.locale: with_layouts(Channel(channel), row.parts, row.id, row.locale)
        for row in Template.objects.filter(
            template_version=template_version_id, channel=channel
        ).order_by("id")
    }
