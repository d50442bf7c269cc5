"""Renders a notification for one person. Sends, tests, previews and history all use `render`."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import orjson

from notifier.channels import STORED
from notifier.channels.content import Content
from notifier.codes import Channel, NotificationKind
from notifier.delivery_keys import public_id
from notifier.models import Notification
from notifier.notifications.digests import texts
from notifier.people import unsubscribe_links
from notifier.people.contacts import Contact
from notifier.templating import notification_types, template_versions
from notifier.templating.engine.faults import Broken, Runaway
from notifier.templating.rendering import CompiledTemplate, TemplateFault, Texts

_ANY_ID = {"notificationId": public_id(0, 0)}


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
    data: Mapping[str, Any], user: Mapping[str, Any], link: str | None, *, is_resend: bool = False
) -> dict[str, Any]:
    """Return all of a template's variables. A mandatory type has no `link`."""
    variables = {**data, "user": user, "is_resend": is_resend}
    if link:
        variables["unsubscribe_url"] = link
    return variables


def render(
    templates: Sequence[CompiledTemplate],
    variables: Mapping[str, Any],
    locale: str = "",
    zone: str = "",
    *,
    is_digest: bool = False,
    shared: Callable[[int], Texts | None] = lambda template_id: None,
) -> tuple[CompiledTemplate, Content]:
    """Render the first of these templates that the variables fit, or raise the first's fault.

    `shared` gives what `CompiledTemplate.render` takes by that name.
    """
    faults = []
    for template in templates:
        try:
            if is_digest:
                return template, texts.render_shortened(template, variables, locale, zone)
            return template, template.render(variables, locale, zone, shared(template.id))
        except Broken:
            raise
        except TemplateFault as fault:
            faults.append(fault)
            # An older version is only for data that does not fit the newer.
            if isinstance(fault, Runaway):
                break
    if is_digest and (content := texts.salvage(templates[-1], variables, locale, zone)):
        return templates[-1], content
    raise faults[0]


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
        self,
        notification: Notification,
        channel: Channel,
        variants: Sequence[int] = (),
        *,
        is_preview: bool = False,
    ) -> None:
        """Load the templates.

        `variants` replace the notification's own version, and each person gets one.
        """
        self._notification = notification
        self._channel = channel
        # Its type may have become secret since it was accepted.
        self._would_keep_secret = channel in STORED and notification.type.secret
        self._is_preview = is_preview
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
        self._needs_link = not notification.type.mandatory and any(
            "unsubscribe_url" in template.names for template in templates
        )
        self._needs_zone = any(template.has_local_formats for template in templates)

    def compose(
        self,
        person: Contact,
        variables: tuple[Any, ...],
        is_resend: bool,
        variant: int = 0,
        locale: str = "",
    ) -> tuple[int, Content, str | None]:
        """Render for one person, in `locale` if that is given.

        Return the template's id, the content, and their variables as JSON.
        """
        if self._would_keep_secret:
            raise TemplateFault(notification_types.NO_SECRET_ITEMS)
        notification = self._notification
        locale = locale or notification.locale or person.locale
        zone = person.timezone if self._needs_zone else ""
        group = locale, zone, variables, is_resend, variant
        if shared := self._shared.get(group):
            return shared
        templates = self._picked.get((locale, variant)) or self._pick(locale, variant)
        if not templates:
            raise TemplateFault(f"There is no {self._channel.code} template.")
        own = dict(zip(notification.variable_names, variables, strict=False))
        values = context(
            (notification.data or {}) | own,
            user_of(person, templates if self.needs_profile else ()),
            self._link(person) if self._needs_link else None,
            is_resend=is_resend or notification.kind == NotificationKind.RESEND,
        )
        template, content = render(
            templates,
            values,
            locale,
            zone,
            is_digest=notification.kind == NotificationKind.CLOSED_DIGEST,
            shared=lambda template_id: self._shared_parts[template_id, group],
        )
        if notification.tracked and self._channel == Channel.PUSH:
            # Tracking adds this afterwards, and it must fit too.
            template.check_size(content._replace(data=content.data | _ANY_ID))
        composed = template.id, content, orjson.dumps(variables).decode() if variables else None
        if template is templates[0] and not template.is_personal:
            self._shared[group] = composed
        return composed

    def _link(self, person: Contact) -> str:
        if self._is_preview:
            return unsubscribe_links.example()
        type_id = self._notification.type_id
        return unsubscribe_links.link(person.recipient, type_id, self._channel, person.value)

    def _pick(self, locale: str, variant: int) -> list[CompiledTemplate]:
        wanted = [variant] if variant else self._template_versions
        picked = (
            template_versions.nearest(self._template_versions[template_version], locale)
            for template_version in wanted
        )
        self._picked[locale, variant] = [template for template in picked if template]
        return self._picked[locale, variant]
