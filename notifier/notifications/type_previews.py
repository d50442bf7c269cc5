"""Previews a type's templates as a send would render them. Nothing is stored or sent."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from notifier import channels
from notifier.channels import segments
from notifier.codes import Channel
from notifier.models import NotificationType
from notifier.notifications import compose, data_check
from notifier.notifications.digests import texts
from notifier.people import contacts, recipients, unsubscribe_links
from notifier.templating import template_versions
from notifier.templating.rendering import EXAMPLE_USER, TemplateFault


class Preview(NamedTuple):
    channel: Channel
    locale: str
    content: dict[str, Any] | None = None
    segments: int | None = None
    forcing_unicode: tuple[str, ...] = ()
    error: str = ""


def render_previews(
    type: NotificationType, data: dict[str, Any], user_id: str | None = None, locale: str = ""
) -> Iterator[Preview]:
    """Yield a preview for each channel that has a template.

    Data that a send would refuse is refused.
    """
    if user_id is None:
        person = contacts.NOBODY._replace(profile=json.dumps(EXAMPLE_USER))
    else:
        person = contacts.load_one(recipients.get(user_id).pk, Channel.EMAIL)
    locale = locale or person.locale
    link = None if type.mandatory else unsubscribe_links.example()
    check, to_check = data_check.check, [data]
    if digest := type.digest:
        check = partial(texts.check_item, max_items=digest["maxItems"])
        data = texts.preview_variables(data, digest["maxItems"])
        to_check = data["items"]
    for channel in Channel:
        by_locale = template_versions.on_channel(type.template_version_id, channel, check_now=True)
        if not (template := template_versions.nearest(by_locale, locale)):
            continue
        if channel in (*type.channels, type.fallback_channel):
            asked_about = data_check.Person(person.recipient, locale, person.attributes or "{}")
            for given in to_check:
                check(type, channel, given, asked_about, locale=locale, channel_field="key")
        variables = compose.context(data, compose.user_of(person, [template]), link)
        try:
            _, content = compose.render(
                [template], variables, locale, person.timezone, is_digest=bool(digest)
            )
        except TemplateFault as fault:
            yield Preview(channel, template.locale, error=str(fault))
            continue
        spec = channels.spec_for(channel)
        count = spec.segments(content)
        forcing = tuple(segments.forcing_unicode(content.body)) if count else ()
        yield Preview(channel, template.locale, spec.parts_of(content), count, forcing)
