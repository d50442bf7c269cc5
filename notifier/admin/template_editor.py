"""A form field that edits a set of templates with ordinary inputs, and previews them as typed."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from rest_framework import exceptions

from notifier import channels
from notifier.admin import part_text
from notifier.api import problems
from notifier.api.templates import Templates
from notifier.channels.spec import Format, Part
from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.templating import template_versions
from notifier.templating.locales import DEFAULT_LOCALE
from notifier.validation.storable import check_storable

# Each channel's parts, with a label and the rows of its input.
PARTS = {
    spec.channel: {part.name: (part.label, part.rows) for part in spec.parts}
    for spec in channels.ALL
}
_BY_NAME = {part.name: part for spec in channels.ALL for part in spec.parts}

# A locale as typed, and its parts by channel. Each is still text.
Typed = tuple[str, dict[str, dict[str, str]]]


class TemplatesWidget(forms.Widget):
    class Media:
        js = [forms.Script("notifier/template_editor.js", defer=True)]

    def __init__(self, channels_from: Iterable[str] = (), examples: str = "") -> None:
        super().__init__()
        self.channels_from = list(channels_from)
        self.examples = examples

    def id_for_label(self, id_: str) -> str:
        return ""

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return False

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Typed]:
        chosen = {value for source in self.channels_from for value in data.getlist(source)}
        channels = [c for c in PARTS if not self.channels_from or {c.code, str(c.value)} & chosen]
        blocks = [key[:-7] for key in data if re.fullmatch(rf"{re.escape(name)}-\d+-locale", key)]
        return [
            (data[f"{block}-locale"].strip(), typed_parts(data, block, channels))
            for block in blocks
        ]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        typed = value if isinstance(value, list) else _as_typed(value or {})
        context = {
            "name": name,
            "channels_from": " ".join(self.channels_from),
            "examples": self.examples,
            "blocks": [
                _block(f"{name}-{index}", *block)
                for index, block in enumerate(typed or [(DEFAULT_LOCALE, {})])
            ],
            "blank": _block(f"{name}-NEW", "", {}),
        }
        return SafeString(render_to_string("admin/template_editor/widget.html", context))


class TemplatesField(forms.Field):
    """A form field for `templates` in the API's shape, checked by the API's rules.

    `channels_from` names the form's fields that choose channels; only those are shown and kept.
    `examples` fills the preview's variables, as `name = value` lines.
    """

    def __init__(
        self, *, channels_from: Iterable[str] = (), examples: str = "", **kwargs: Any
    ) -> None:
        super().__init__(widget=TemplatesWidget(channels_from, examples), **kwargs)
        self._stored: template_versions.Templates = {}

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        self._stored = form.get_initial_for_field(self, field_name) or {}
        return super().get_bound_field(form, field_name)

    def to_python(self, value: list[Typed] | None) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for locale, by_channel in value or ():
            if not by_channel:
                continue
            if not locale or locale in given:
                raise forms.ValidationError("Give each language a code of its own, such as pt-BR.")
            stored = self._stored.get(locale, {})
            given[locale] = {
                code: read_parts(parts, stored.get(code)) for code, parts in by_channel.items()
            }
        try:
            templates = validated(given)
            template_versions.check(templates, (), stored=self._stored)
        except Refusal as refusal:
            raise forms.ValidationError(as_sentence(refusal)) from None
        return templates

    def has_changed(self, initial: Any, data: Any) -> bool:
        try:
            return self.to_python(data) != (initial or {})
        except forms.ValidationError:
            return True


def typed_parts(data: Any, block: str, channels: Iterable[Channel]) -> dict[str, dict[str, str]]:
    """Return one locale's inputs, without the channels that were left empty."""
    by_channel = {
        channel.code: {
            part: data.get(f"{block}-{channel.code}-{part}", "").replace("\r\n", "\n")
            for part in PARTS[channel]
        }
        for channel in channels
    }
    return {code: parts for code, parts in by_channel.items() if "".join(parts.values()).strip()}


def read_parts(typed: Mapping[str, str], stored: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Parse typed parts.

    One that nobody touched stays as stored, even where typing cannot express it.
    """
    parts = {}
    for name, text in typed.items():
        part = _BY_NAME[name]
        if (
            stored
            and name in stored
            and _lines(part_text.write(part, stored[name])) == _lines(text)
        ):
            parts[name] = stored[name]
        elif text.strip() or part.required:
            parts[name] = part_text.read(part, text)
    return parts


def read_pairs(text: str) -> dict[str, str]:
    return part_text.read_pairs(text)


def validated(given: dict[str, Any]) -> dict[str, Any]:
    """Validate templates against the shape that the API asks for, and return them."""
    try:
        templates = Templates().run_validation(given)
        check_storable(templates)
    except (exceptions.ValidationError, Refusal) as error:
        raise forms.ValidationError(as_sentence(error)) from None
    return templates


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)


def _as_typed(templates: template_versions.Templates) -> list[Typed]:
    def texts(parts: Mapping[str, Any]) -> dict[str, str]:
        return {name: part_text.write(_BY_NAME[name], value) for name, value in parts.items()}

    return [
        (locale, {code: texts(parts) for code, parts in by_channel.items()})
        for locale, by_channel in templates.items()
    ]


def _block(prefix: str, locale: str, typed: dict[str, dict[str, str]]) -> dict[str, Any]:
    shown = []
    for spec in channels.ALL:
        code = spec.channel.code
        inputs = [_input(f"{prefix}-{code}", part, typed.get(code, {})) for part in spec.parts]
        extras = [input for input in inputs if input["is_extra"]]
        shown.append(
            {
                "code": code,
                "number": spec.channel.value,
                "inputs": [input for input in inputs if not input["is_extra"]],
                "extras": extras,
                "uses_extras": any(input["value"] for input in extras),
            }
        )
    return {"prefix": prefix, "locale": locale, "channels": shown}


def _input(prefix: str, part: Part, typed: dict[str, str]) -> dict[str, Any]:
    return {
        "name": f"{prefix}-{part.name}",
        "label": part.label,
        "rows": part.rows,
        "is_flag": part.format == Format.FLAG,
        "is_extra": part.is_extra or part.is_folded,
        "value": typed.get(part.name, ""),
    }


def as_sentence(error: exceptions.ValidationError | Refusal) -> str:
    """Turn `templates.en.push.body: …` into `en push body: …`."""
    where, _, what = problems.describe(error)["detail"].partition(": ")
    return f"{where.removeprefix('templates.').replace('.', ' ')}: {what}" if what else where
