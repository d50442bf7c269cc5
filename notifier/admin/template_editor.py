"""A form field that edits a set of templates with ordinary inputs, and previews them as typed."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from rest_framework import exceptions

from notifier import channels
from notifier.api import problems
from notifier.api.templates import Templates
from notifier.channels.spec import Format
from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.wording import wordings

# Each channel's parts, with a label and the rows of its input.
PARTS = {
    spec.channel: {part.name: (part.label, part.rows) for part in spec.parts}
    for spec in channels.ALL
}
_EVERY_PART = [part for spec in channels.ALL for part in spec.parts]
_OPTIONAL = {part.name for part in _EVERY_PART if not part.required}
_PAIRS = {part.name for part in _EVERY_PART if part.format == Format.PAIRS}

# A locale as typed, and its parts by channel. Push data is still text.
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
                for index, block in enumerate(typed or [(wordings.DEFAULT_LOCALE, {})])
            ],
            "blank": _block(f"{name}-NEW", "", {}),
        }
        return SafeString(render_to_string("admin/template_editor/widget.html", context))


class TemplatesField(forms.Field):
    """Takes and gives `templates` as the API does, and checks them by the API's rules.

    `channels_from` names the form's fields that choose channels; only those are shown and kept.
    `examples` fills the preview's variables, as `name = value` lines.
    """

    def __init__(
        self, *, channels_from: Iterable[str] = (), examples: str = "", **kwargs: Any
    ) -> None:
        super().__init__(widget=TemplatesWidget(channels_from, examples), **kwargs)

    def to_python(self, value: list[Typed] | None) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for locale, by_channel in value or ():
            if not by_channel:
                continue
            if not locale or locale in given:
                raise forms.ValidationError("Give each language a code of its own, such as pt-BR.")
            given[locale] = {code: read_parts(parts) for code, parts in by_channel.items()}
        try:
            templates = Templates().run_validation(given)
            wordings.check(templates, ())
        except (exceptions.ValidationError, Refusal) as error:
            raise forms.ValidationError(as_sentence(error)) from None
        return templates

    def has_changed(self, initial: Any, data: Any) -> bool:
        try:
            return self.to_python(data) != (initial or {})
        except forms.ValidationError:
            return True


def typed_parts(data: Any, block: str, channels: Iterable[Channel]) -> dict[str, dict[str, str]]:
    """One locale's inputs, without the channels that were left empty."""
    by_channel = {
        channel.code: {
            part: data.get(f"{block}-{channel.code}-{part}", "").replace("\r\n", "\n")
            for part in PARTS[channel]
        }
        for channel in channels
    }
    return {code: parts for code, parts in by_channel.items() if "".join(parts.values()).strip()}


def read_parts(typed: Mapping[str, str]) -> dict[str, Any]:
    return {
        name: read_pairs(text) if name in _PAIRS else text
        for name, text in typed.items()
        if text.strip() or name not in _OPTIONAL
    }


def read_pairs(text: str) -> dict[str, str]:
    pairs = {}
    for line in filter(str.strip, text.split("\n")):
        name, equals, value = line.partition("=")
        if not equals:
            raise forms.ValidationError(f"Write “{line.strip()}” as name = value.")
        pairs[name.strip()] = value.strip()
    return pairs


def _as_typed(templates: wordings.Templates) -> list[Typed]:
    def text(part: Any) -> str:
        if isinstance(part, str):
            return part
        return "\n".join(f"{name} = {value}" for name, value in part.items())

    return [
        (locale, {code: {p: text(v) for p, v in parts.items()} for code, parts in channels.items()})
        for locale, channels in templates.items()
    ]


def _block(prefix: str, locale: str, typed: dict[str, dict[str, str]]) -> dict[str, Any]:
    channels = [
        {
            "code": channel.code,
            "number": channel.value,
            "inputs": [
                {
                    "name": f"{prefix}-{channel.code}-{part}",
                    "label": label,
                    "rows": rows,
                    "value": typed.get(channel.code, {}).get(part, ""),
                }
                for part, (label, rows) in parts.items()
            ],
        }
        for channel, parts in PARTS.items()
    ]
    return {"prefix": prefix, "locale": locale, "channels": channels}


def as_sentence(error: exceptions.ValidationError | Refusal) -> str:
    """Turns `templates.en.push.body: …` into `en push body: …`."""
    where, _, what = problems.describe(error)["detail"].partition(": ")
    return f"{where.removeprefix('templates.').replace('.', ' ')}: {what}" if what else where
