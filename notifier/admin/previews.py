"""Shows a message as its reader would see it: a phone push, an SMS, or an email in a frame."""

from collections.abc import Mapping
from typing import Any

from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from notifier import channels
from notifier.admin import part_text
from notifier.channels import segments
from notifier.channels.content import Content
from notifier.channels.spec import Format
from notifier.codes import Channel


def of_content(channel: int, content: Content, *, measure: bool = True) -> SafeString:
    context: dict[str, Any] = {"content": content, "data": list(content.data.items())}
    if measure and (count := channels.spec_for(channel).segments(content)):
        context |= {"segments": count, "forcing_unicode": segments.forcing_unicode(content.body)}
    spec = channels.spec_for(channel)
    extras = {part.name for part in spec.parts if part.is_extra}
    context["extras"] = _rows({k: v for k, v in spec.parts_of(content).items() if k in extras})
    context["template"] = f"admin/previews/{Channel(channel).code}.html"
    return SafeString(render_to_string("admin/preview.html", context))


def of_source(parts: Mapping[str, Any]) -> SafeString:
    """Render a template's source, with nothing filled in."""
    cells = format_html_join("", '<dt>{}</dt><dd class="n-code">{}</dd>', _rows(parts))
    return format_html('<dl class="n-facts n-source">{}</dl>', cells)


def of_fault(sentence: str) -> SafeString:
    return SafeString(render_to_string("admin/preview.html", {"fault": sentence}))


def _rows(parts: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = []
    for name, part in {part.name: part for spec in channels.ALL for part in spec.parts}.items():
        if name in parts and part.format == Format.PAIRS:
            rows += [(f"{name}.{key}", text) for key, text in parts[name].items()]
        elif name in parts:
            rows.append((name, part_text.write(part, parts[name])))
    return rows
