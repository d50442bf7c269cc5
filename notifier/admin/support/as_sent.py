"""Renders a delivery's text again. No body is stored, only its template and its variables."""

import json
from typing import Any

from django.utils.safestring import SafeString

from notifier.admin import previews
from notifier.codes import Channel, NotificationKind
from notifier.deliveries import Delivery
from notifier.models import Template
from notifier.notifications import compose
from notifier.notifications.history import Record
from notifier.people import contacts, unsubscribe_links
from notifier.templating import template_versions
from notifier.templating.rendering import RESERVED_VARIABLES, TemplateFault

MASK = "••••••"


def preview(record: Record, delivery: Delivery, template: Template) -> tuple[SafeString, str]:
    """Return a delivery's message, and a remark on how it may differ from what went out."""
    channel = Channel(delivery.channel)
    compiled = template_versions.with_layouts(channel, template.parts, template.pk, template.locale)
    # The inbox has no addresses to load, of which a person may have thousands on another channel.
    person = contacts.load_one(record.recipient.pk, Channel.INBOX)
    variables = _variables(record, delivery, compose.user_of(person, [compiled]))
    remarks = [f"Template {template.locale}, version {template.template_version.version}."]
    if template.template_version.variant:
        remarks.append(f"It is the variant “{template.template_version.variant}”.")
    if record.is_secret:
        # The secret is not passed in at all, so no filter or slice can reveal a part of it.
        masks = dict.fromkeys(compiled.variables - RESERVED_VARIABLES, MASK)
        variables = masks | {k: v for k, v in variables.items() if k in RESERVED_VARIABLES}
        remarks.append("Its data is secret, and masked.")
    if "user" in compiled.variables:
        remarks.append("It is shown with their attributes as they are now.")
    if compiled.layouts:
        remarks.append("It is shown with its layout as it is now.")
    try:
        locale = record.notification.locale or person.locale
        is_digest = record.notification.kind == NotificationKind.CLOSED_DIGEST
        _, content = compose.render(
            [compiled], variables, locale, person.timezone, is_digest=is_digest
        )
        html = previews.of_content(channel, content, measure=not record.is_secret)
    except TemplateFault:
        html = previews.of_source(template.parts)
        remarks.append("It cannot be filled in again, so this is the bare template.")
    return html, " ".join(remarks)


def _variables(record: Record, delivery: Delivery, user: dict[str, Any]) -> dict[str, Any]:
    notification = record.notification
    own = dict(
        zip(notification.variable_names, json.loads(delivery.variables or "[]"), strict=False)
    )
    return compose.context(
        (notification.data or {}) | own,
        user,
        None if notification.type.mandatory else unsubscribe_links.example(),
        is_resend=delivery.resend or notification.kind == NotificationKind.RESEND,
    )
