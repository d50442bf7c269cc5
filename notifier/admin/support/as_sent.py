"""Renders a delivery's text again. No body is stored, only its template and its variables."""

import json
from typing import Any

from django.utils.safestring import SafeString

from notifier.admin import previews
from notifier.codes import Channel
from notifier.deliveries import Delivery
from notifier.models import Template
from notifier.notifications import compose
from notifier.notifications.history import Record
from notifier.wording.rendering import RESERVED_VARIABLES, CompiledTemplate, TemplateFault

MASK = "••••••"


def preview(record: Record, delivery: Delivery, template: Template) -> tuple[SafeString, str]:
    """The message, and a remark on how it may differ from what went out."""
    channel = Channel(delivery.channel)
    compiled = CompiledTemplate(channel, template.parts)
    variables = _variables(record, delivery)
    remarks = [f"Template {template.locale}, version {template.wording.version}."]
    if record.is_secret:
        # The secret is not passed in at all, so no filter or slice can reveal a part of it.
        masks = dict.fromkeys(compiled.variables - RESERVED_VARIABLES, MASK)
        variables = masks | {k: v for k, v in variables.items() if k in RESERVED_VARIABLES}
        remarks.append("Its data is secret, and masked.")
    if "user" in compiled.variables:
        remarks.append("It is shown with their attributes as they are now.")
    try:
        html = previews.of_content(
            channel, compiled.render(variables), measure=not record.is_secret
        )
    except TemplateFault:
        html = previews.of_source(template.parts)
        remarks.append("It cannot be filled in again, so this is the bare template.")
    return html, " ".join(remarks)


def _variables(record: Record, delivery: Delivery) -> dict[str, Any]:
    notification = record.notification
    facts = dict(zip(notification.fact_names, json.loads(delivery.facts or "[]"), strict=False))
    variables = compose.variables(
        notification,
        record.recipient.pk,
        Channel(delivery.channel),
        attributes=record.recipient.attributes,
        facts=facts,
        is_resend=delivery.resend,
    )
    # The real link would unsubscribe them for whoever holds it.
    return variables | {"unsubscribe_url": "[unsubscribe link]"}
