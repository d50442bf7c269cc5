"""Renders a notification for one person. Previews and history use it too, so they agree."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import orjson

from notifier.channels import STORED
from notifier.channels.content import Content
from notifier.codes import Channel, NotificationKind
from notifier.models import Notification
from notifier.notifications.digests import texts
from notifier.people import unsubscribe_links
from notifier.people.contacts import Contact
from notifier.templating import notification_types, template_versions
from notifier.templating.engine.faults import Broken, Runaway
from notifier.templating.rendering import CompiledTemplate, TemplateFault


def template_version_ids(notification: Notification) -> list[int]:
    """Return the template versions to try, best first.

    A type's current version beats the one at intake, so that mending a typo reaches what is
    queued. The older one still serves if the new one needs data that the caller never sent.
    """
    template_version = notification.template_version
    current = (
        notification.type.template_version_id
        if template_version is None or template_version.type_id
        else None
    )
    return [pk for pk in dict.fromkeys([current, notification.template_version_id]) if pk]


def context(
    notification: Notification,
    recipient: int,
    channel: Channel,
    *,
    attributes: Mapping[str, Any],
    variables: Mapping[str, Any],
    is_resend: bool = False,
    with_link: bool = True,
    address: str = "",
) -> dict[str, Any]:
    is_resend = is_resend or notification.kind == NotificationKind.RESEND
    ours: dict[str, Any] = {"user": attributes, "is_resend": is_resend}
    if with_link and not notification.type.mandatory:
        ours["unsubscribe_url"] = unsubscribe_links.link(
            recipient, notification.type_id, channel, address
        )
    return {**(notification.data or {}), **variables, **ours}


def renderer(notification: Notification) -> Callable[..., Content]:
    is_digest = notification.kind == NotificationKind.CLOSED_DIGEST
    return texts.render if is_digest else CompiledTemplate.render


def user_of(person: Contact, templates: Iterable[CompiledTemplate]) -> dict[str, Any]:
    """Build `user` for templates: the attributes, and the person's fields that they name."""
    attributes = json.loads(person.attributes or "{}")
    if named := [name for template in templates for name in template.user_fields]:
        own = json.loads(person.profile or "{}")
        own |= {"locale": person.locale, "timezone": person.timezone}
        return {name: own.get(name) or None for name in named} | attributes
    return attributes


class Composer:
    """Renders one notification on one channel, and only once for people who get the same text."""

    def __init__(
        self, notification: Notification, channel: Channel, variants: Sequence[int] = ()
    ) -> None:
        """Load the templates.

        `variants` replace the notification's own version, and each person gets one.
        """
        self._notification = notification
        self._channel = channel
        # Its type may have become secret since it was accepted.
        self._would_keep_secret = channel in STORED and notification.type.secret
        self._render = renderer(notification)
        self._template_versions = {
            template_version: dict(
                template_versions.on_channel(template_version, channel, check_now=True)
            )
            for template_version in variants or template_version_ids(notification)
        }
        self._picked: dict[tuple[str, int], list[CompiledTemplate]] = {}
        self._shared: dict[tuple[Any, ...], tuple[int, Content, str | None]] = {}
        self._shared_parts: dict[tuple[Any, ...], dict[str, str]] = defaultdict(dict)
        templates = [
            template
            for template_version in self._template_versions.values()
            for template in template_version.values()
        ]
        self.needs_attributes = any("user" in template.names for template in templates)
        self.needs_profile = any(template.user_fields for template in templates)
        self.is_costly = any(template.is_costly for template in templates)
        self._needs_link = any("unsubscribe_url" in template.names for template in templates)
        self._needs_zone = any(template.has_local_formats for template in templates)

    def compose(
        self,
        person: Contact,
        variables: tuple[Any, ...],
        is_resend: bool,
        variant: int = 0,
    ) -> tuple[int, Content, str | None]:
        """Render for one person.

        Return the template's id, the content, and their variables as JSON.
        """
        if self._would_keep_secret:
            raise TemplateFault(notification_types.NO_SECRET_ITEMS)
        locale = self._notification.locale or person.locale
        zone = person.timezone if self._needs_zone else ""
        group = locale, zone, variables, is_resend, variant
        if shared := self._shared.get(group):
            return shared
        templates = self._picked.get((locale, variant)) or self._pick(locale, variant)
        values = context(
            self._notification,
            person.recipient,
            self._channel,
            attributes=user_of(person, templates if self.needs_profile else ()),
            variables=dict(zip(self._notification.variable_names, variables, strict=True)),
            is_resend=is_resend,
            with_link=self._needs_link,
            address=person.value,
        )
        faults = []
        for template in templates:
            parts = self._shared_parts[template.id, group] if template.is_personal else None
            try:
                content = self._render(template, values, locale, zone, parts)
            except (Broken, Runaway):
                # The older version is only for data that does not fit the newer.
                raise
            except TemplateFault as fault:
                faults.append(fault)
                continue
            composed = template.id, content, orjson.dumps(variables).decode() if variables else None
            if not template.is_personal and not faults:
                self._shared[group] = composed
            return composed
        raise faults[0] if faults else TemplateFault(f"There is no {self._channel.code} template.")

    def _pick(self, locale: str, variant: int) -> list[CompiledTemplate]:
        wanted = [variant] if variant else self._template_versions
        picked = (
            template_versions.nearest(self._template_versions[template_version], locale)
            for template_version in wanted
        )
        self._picked[locale, variant] = [template for template in picked if template]
        return self._picked[locale, variant]
