"""Shows a message as its reader would see it: a phone push, an SMS, or an email in a frame."""

from collections.abc import Mapping
from typing import Any

from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from notifier import channels
from notifier.channels import segments
from notifier.channels.content import Content
from notifier.codes import Channel


def of_content(channel: int, content: Content, *, measure: bool = True) -> SafeString:
    context: dict[str, Any] = {"content": content, "data": list(content.data.items())}
    if measure and (count := channels.of(channel).segments(content)):
        context |= {"segments": count, "is_gsm": segments.is_gsm(content.body)}
    context["template"] = f"admin/previews/{Channel(channel).code}.html"
    return SafeString(render_to_string("admin/preview.html", context))


def of_source(parts: Mapping[str, Any]) -> SafeString:
    """A template as it is written."""
    rows = []
    for name in dict.fromkeys(part.name for spec in channels.ALL for part in spec.parts):
        if isinstance(source := parts.get(name, {}), str):
            rows.append((name, source))
        else:
            rows += [(f"{name}.{key}", text) for key, text in source.items()]
    cells = format_html_join("", '<dt>{}</dt><dd class="n-code">{}</dd>', rows)
    return format_html('<dl class="n-facts n-source">{}</dl>', cells)


def of_fault(sentence: str) -> SafeString:
    return SafeString(render_to_string("admin/preview.html", {"fault": sentence}))
