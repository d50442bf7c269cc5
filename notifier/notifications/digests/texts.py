"""Renders a digest, and checks that an item fits its templates."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from math import ceil
from typing import Any

from notifier.channels.content import Content
from notifier.codes import Channel
from notifier.models import NotificationType
from notifier.notifications import data_check
from notifier.notifications.data_check import Person
from notifier.notifications.digests.rules import MAX_ITEMS_BYTES
from notifier.templating.engine.faults import Runaway, TemplateFault, TooLong
from notifier.templating.rendering import CompiledTemplate

# Wording often has a branch for one item, for two or three, and for many.
_COUNTS_TO_TRY = (1, 2, 3, 20)
# For each of the two steps of `salvage`, in processor time.
_SALVAGE_SECONDS = 0.5


def render_shortened(
    template: CompiledTemplate,
    variables: Mapping[str, Any],
    locale: str = "",
    zone: str = "",
    *,
    derive_text: bool = True,
) -> Content:
    """Render a digest. If it is too long or too slow it shows fewer items, and keeps its count."""
    items = variables["items"]
    while True:
        try:
            shown = {**variables, "items": items}
            return template.render(shown, locale, zone, derive_text=derive_text)
        except (TooLong, Runaway) as fault:
            # Each runaway may use a whole budget, so there must be few of them.
            items = items[: len(items) * (3 if isinstance(fault, TooLong) else 1) // 4]
            if not items:
                raise


def salvage(
    template: CompiledTemplate, variables: Mapping[str, Any], locale: str, zone: str
) -> Content | None:
    """Render as much as can be of a digest that fails, so that no item is lost to another."""
    deadline = time.thread_time() + _SALVAGE_SECONDS

    def attempt(items: list[Any], count: int, derive_text: bool = True) -> Content | None:
        with suppress(TemplateFault):
            shown = {**variables, "items": items, "count": count}
            return render_shortened(template, shown, locale, zone, derive_text=derive_text)
        return None

    in_time = takewhile(lambda _: time.thread_time() < deadline, variables["items"])
    sound = [item for item in in_time if attempt([item], 1, derive_text=False)]
    # Fewer and fewer items with the true count, and then with the count of those that are shown.
    lengths = sorted({len(sound) >> halvings for halvings in range(11)} | {len(sound) - 1})[::-1]
    choices = [(n, variables["count"]) for n in lengths] + [(n, n) for n in lengths]
    for length, count in choices:
        may_try = length == count == 1 or time.thread_time() < deadline + _SALVAGE_SECONDS
        if length > 0 and may_try and (content := attempt(sound[:length], count)):
            return content
    return None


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
        if fault := data_check.find_fault(template, variables, person, render_shortened):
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
