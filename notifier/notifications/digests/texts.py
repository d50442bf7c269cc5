"""Renders a digest, and checks that an item fits its templates."""

import json
from collections.abc import Mapping
from contextlib import suppress
from math import ceil
from typing import Any

from notifier.channels.content import Content
from notifier.codes import Channel
from notifier.models import NotificationType
from notifier.notifications import data_check
from notifier.notifications.data_check import Person
from notifier.notifications.digests.rules import MAX_ITEMS_BYTES
from notifier.templating.engine.faults import TemplateFault, TooLong
from notifier.templating.rendering import CompiledTemplate

# Wording often has a branch for one item, for two or three, and for many.
_COUNTS_TO_TRY = (1, 2, 3, 20)


def render(
    template: CompiledTemplate,
    variables: Mapping[str, Any],
    locale: str = "",
    zone: str = "",
    shared: object = None,
) -> Content:
    """Render a digest. If the message is too long it shows fewer items, and keeps its count.

    `shared` is not used, since a digest is for one person.
    """
    try:
        return template.render(variables, locale, zone)
    except TooLong:
        items = variables["items"]
        while items := items[: len(items) * 3 // 4]:
            with suppress(TemplateFault):
                return template.render({**variables, "items": items}, locale, zone)
        raise


def check_item(
    type: NotificationType,
    channel: Channel,
    data: dict[str, Any],
    person: Person | None,
    *,
    locale: str,
    channel_field: str,
    max_items: int,
    template_version: int | None = None,
) -> None:
    """Check one item as `data_check.check` does.

    `template_version` replaces the type's current one.
    """
    data_check.check_size(data)
    template = data_check.pick(
        template_version or type.template_version_id, channel, person, locale, channel_field
    )
    most = min(max_items, ceil(MAX_ITEMS_BYTES / len(json.dumps(data))))
    for count in _COUNTS_TO_TRY:
        variables = {"items": [data] * min(count, most), "count": count}
        if fault := data_check.find_fault(template, variables, person, render):
            # The template says `items[0].name` or `item.name` for the item's `name`.
            name = fault.variable.partition(".")[2]
            raise data_check.refusal(fault, f"data.{name}" if name else "data")


def preview_variables(data: dict[str, Any], max_items: int) -> dict[str, Any]:
    """Return a digest's variables for a preview.

    `data` is one item's, or else has `items` and `count`.
    """
    items = data.get("items")
    is_digest = data.keys() <= {"items", "count"} and isinstance(items, list)
    if not (is_digest and items and all(isinstance(item, dict) for item in items)):
        return {"items": [data], "count": 1}
    return {"items": items[:max_items], "count": data.get("count", len(items))}
