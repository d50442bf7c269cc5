"""Form fields for a type's limits and labels, which staff type one a line."""

import re
from typing import Any

from django import forms
from rest_framework import exceptions

from notifier.admin.part_text import read_pairs
from notifier.admin.template_editor import as_sentence
from notifier.api.types import Type
from notifier.validation import fields

_LIMIT = re.compile(r"(\d{1,12}) per (\w+) in (\d{1,12}) seconds?(?: for ([\w, ]+))?")
# What staff type where an empty field would mean the default.
NONE = "(none)"


class _Lines(forms.CharField):
    """A field with one entry a line, which is checked by the rules of the API's field."""

    api_field: str
    _stored: Any = None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 4}), **kwargs)

    def read(self, text: str) -> Any:
        raise NotImplementedError

    def write(self, value: Any) -> list[str]:
        raise NotImplementedError

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else "\n".join(self.write(value) if value else ())

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        initial = form.get_initial_for_field(self, field_name)
        self._stored = None if initial == NONE else initial
        return super().get_bound_field(form, field_name)

    def to_python(self, value: Any) -> Any:
        # Untouched, it stays as stored, even where typing could not express that.
        if (
            self._stored
            and (value or "").splitlines() == self.prepare_value(self._stored).splitlines()
        ):
            return self._stored
        api_field = fields.shared(Type).fields[self.api_field]
        try:
            return api_field.run_validation(self.read(value or ""))
        except exceptions.ValidationError as error:
            raise forms.ValidationError(as_sentence(error)) from None


class LimitsField(_Lines):
    api_field = "limits"

    def read(self, text: str) -> list[dict[str, Any]]:
        limits: list[dict[str, Any]] = []
        for line in filter(str.strip, text.lower().replace(NONE, "").splitlines()):
            if not (found := _LIMIT.fullmatch(" ".join(line.lower().split()))):
                raise forms.ValidationError(
                    f"Write “{line.strip()}” as in “5 per address in 3600 seconds”."
                )
            limits.append({"per": found[2], "count": int(found[1]), "perSeconds": int(found[3])})
            if found[4]:
                limits[-1]["countries"] = found[4].replace(",", " ").split()
        return limits

    def write(self, value: Any) -> list[str]:
        return [
            "{count} per {per} in {perSeconds} seconds".format_map(limit)
            + (f" for {', '.join(limit['countries'])}" if "countries" in limit else "")
            for limit in value
        ]


class LabelsField(_Lines):
    api_field = "labels"

    def read(self, text: str) -> dict[str, str]:
        return read_pairs(text)

    def write(self, value: Any) -> list[str]:
        return [f"{locale} = {label}" for locale, label in value.items()]
