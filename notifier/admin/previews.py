"""Shows a message as its reader would see it: a phone push, an SMS, or an email in a frame."""

from collections.abc import Mapping
from typing import Any

from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from notifier import segments
from notifier.codes import Channel
from notifier.content import Content


def of_content(channel: int, content: Content, *, measure: bool = True) -> SafeString:
    context: dict[str, Any] = {"channel": Channel(channel).code, "content": content}
    context["data"] = list(content.data.items())
    if channel == Channel.SMS and measure:
        context["segments"] = segments.count_segments(content.body)
        context["is_gsm"] = segments.is_gsm(content.body)
    return SafeString(render_to_string("admin/preview.html", context))


def of_source(parts: Mapping[str, Any]) -> SafeString:
    """A template as it is written."""
    names = ("title", "body", "subject", "text", "html")
    rows = [(name, parts[name]) for name in names if name in parts]
    rows += [(f"data.{name}", source) for name, source in parts.get("data", {}).items()]
    cells = format_html_join("", '<dt>{}</dt><dd class="n-code">{}</dd>', rows)
    return format_html('<dl class="n-facts n-source">{}</dl>', cells)


def of_fault(sentence: str) -> SafeString:
    return SafeString(render_to_string("admin/preview.html", {"fault": sentence}))
