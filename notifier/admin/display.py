"""Small pieces of HTML for lists and pages. admin.css styles them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from django.db.models import Model
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from notifier.fanout.counts import Counts

Mood = Literal["good", "busy", "warn", "bad", "quiet"]


def badge(text: object, mood: Mood = "quiet") -> SafeString:
    return format_html('<span class="n-badge n-{}">{}</span>', mood, text)


def bar(whole: float, *parts: tuple[float, Mood]) -> SafeString:
    """Render a bar with one segment for each part of the whole."""
    stretches = SafeString()
    for size, mood in parts:
        width = f"{min(100, 100 * size / whole):.1f}" if whole else "0"
        stretches += format_html('<span class="n-{}" style="width: {}%"></span>', mood, width)
    return format_html('<div class="n-bar">{}</div>', stretches)


def gauge(used: float, limit: float, caption: str) -> SafeString:
    filled = bar(limit, (used, "warn" if used > 0.8 * limit else "busy"))
    return format_html('{}<span class="n-muted">{}</span>', filled, caption)


def when(moment: datetime, *, seconds: bool = False) -> str:
    """Format a time for a sentence, in the site's zone: `3 May at 14:02`. Another year is named."""
    local = timezone.localtime(moment)
    year = "" if local.year == timezone.localdate().year else " Y"
    return dateformat.format(local, rf"j F{year} \a\t H:i{':s' if seconds else ''}")


def page_of(model: type[Model], pk: object) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_change", args=[pk])


def link(subject: Model, text: object = None) -> SafeString:
    url = page_of(type(subject), subject.pk)
    return format_html('<a class="n-link" href="{}">{}</a>', url, text or subject)


def two_lines(text: object, remark: object) -> SafeString:
    return format_html('<div>{}<div class="n-muted">{}</div></div>', text, remark)


def facts(values: Mapping[str, object]) -> SafeString:
    cells = format_html_join("", '<dt>{}</dt><dd class="n-code">{}</dd>', values.items())
    return format_html('<dl class="n-facts">{}</dl>', cells)


def people(counts: Counts) -> str:
    """Format a send's counts and reasons on one line."""
    names = ("audience", "sent", "pending", "unknown", "failed", "skipped", "not_reached")
    figures = {name: getattr(counts, name) for name in names} | counts.reasons
    return ", ".join(f"{name.replace('_', ' ')} {n:,}" for name, n in figures.items())


def duration(seconds: float) -> str:
    """Format a duration roughly, such as `250 ms`, `42 s` or `3 h`."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f}".removesuffix(".0") + " s" if seconds < 10 else f"{seconds:.0f} s"
