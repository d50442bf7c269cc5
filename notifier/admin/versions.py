"""Keeps staff from acting on a page that is out of date.

A page's version is the facts that it showed, and its form sends them back. They are compared with
the present ones while the row is locked, so of two who saw the same version only one can pass.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from django import forms
from django.contrib.auth.forms import ReadOnlyPasswordHashField
from django.forms.utils import pretty_name
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import SafeString

from notifier import errors

# Values by their labels. One that is a mapping counts as a fact for each of its entries.
Facts = Mapping[str, Any]

INPUT = "version"
_LONGEST_CARRIED = 200


class Change(NamedTuple):
    label: str
    # None if it was too long to carry.
    before: str | None
    now: str


class Stale(errors.Stale):
    def __init__(self, changes: list[Change]) -> None:
        html = render_to_string("admin/stale.html", {"changes": changes})
        super().__init__("stale", SafeString(html))


def stamp(facts: Facts) -> str:
    return json.dumps(_carried(dict(_flatten(facts))), ensure_ascii=False)


def hidden_input(facts: Facts) -> SafeString:
    return forms.HiddenInput().render(INPUT, stamp(facts))


def check(posted: Mapping[str, Any], facts: Facts) -> None:
    """Raise `Stale` if the page showed other facts. A request without a version passes."""
    if INPUT not in posted:
        return
    try:
        seen = dict(json.loads(posted[INPUT]))
    except (ValueError, TypeError, RecursionError):
        seen = {}
    texts = dict(_flatten(facts))
    present = _carried(texts)
    changes = []
    for label in present | seen:
        if (before := seen.get(label, "")) != present.get(label, ""):
            was = before if isinstance(before, str) else None
            changes.append(Change(label, was, texts.get(label, "")))
    if changes:
        raise Stale(changes)


def guard(form: forms.BaseForm, facts: Facts | None = None) -> None:
    """Make a form invalid if its initial values, or `facts`, have changed since it was shown.

    Its template needs `{{ form.version }}`. That is always the present version, so someone who has
    read what changed can save again.
    """
    facts = {**of_form(form), **(facts or {})}
    vars(form)["version"] = hidden_input(facts)
    try:
        check(form.data, facts)
    except Stale as stale:
        form.add_error(None, stale.detail)


def of_form(form: forms.BaseForm) -> dict[str, Any]:
    return {
        str(field.label or pretty_name(name)): _as_shown(field, form.initial[name])
        for name, field in form.fields.items()
        if name in form.initial
        and not field.widget.is_hidden
        and not callable(form.initial[name])
        and not isinstance(field, ReadOnlyPasswordHashField)
    }


def _as_shown(field: forms.Field, value: Any) -> Any:
    value = field.prepare_value(value)
    if not isinstance(field, forms.ChoiceField):
        return value
    chosen = [one for one in (value if isinstance(value, list) else [value]) if one is not None]
    if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
        rows = field.queryset.filter(**{f"{field.to_field_name or 'pk'}__in": chosen})
        return sorted(map(str, rows))
    labels = {str(key): label for key, label in field.widget.choices}
    return [labels.get(str(one), one) for one in chosen]


def _flatten(facts: Facts, within: str = "") -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        label = f"{within} {name}".strip()
        if isinstance(value, Mapping):
            yield from _flatten(value, label)
        elif text := _text(value):
            yield label, text


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case datetime() if timezone.is_aware(value):
            return f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S %Z}"
        case Mapping():
            return " ".join(map(_text, value.values()))
        case list() | tuple():
            return ", ".join(map(_text, value))
    # Adding to it drops the mark of a safe string, so whatever it holds is shown as text.
    return str(value) + ""


def _carried(texts: Mapping[str, str]) -> dict[str, Any]:
    """Shorten values for a hidden input.

    A long text becomes its hash, in a list to tell them apart.
    """
    return {
        label: text
        if len(text) <= _LONGEST_CARRIED
        else [hashlib.sha256(text.encode()).hexdigest()]
        for label, text in texts.items()
    }
