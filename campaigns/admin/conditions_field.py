"""A form field that edits a filter as rows of field, test and value."""

import re
from itertools import zip_longest
from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from campaigns.targeting import conditions
from notifier.errors import Invalid

_NOT_SET = "missing"
_TESTS = conditions.OPERATORS | {_NOT_SET: "is not set"}

# A field, a test and a value, as typed.
Row = tuple[str, str, str]


def as_rows(stored: list[conditions.Condition]) -> list[Row]:
    rows = []
    for condition in stored:
        op, value = condition["op"], conditions.value_as_text(condition["value"])
        if op == "exists":
            op, value = op if condition["value"] else _NOT_SET, ""
        rows.append((conditions.name(condition), op, value))
    return rows


class ConditionsWidget(forms.Widget):
    def id_for_label(self, id_: str) -> str:
        return ""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        columns = (data.getlist(f"{name}-{part}") for part in ("field", "op", "value"))
        rows = zip_longest(*columns, fillvalue="")
        return [(f.strip(), op, value.strip()) for f, op, value in rows if (f + value).strip()]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        context = {"name": name, "rows": value or [("", "eq", "")], "tests": _TESTS}
        return SafeString(render_to_string("admin/campaigns/conditions.html", context))


class ConditionsField(forms.Field):
    """Its value stays as rows. `read` checks them, for when a filter is what was chosen."""

    widget = ConditionsWidget


def read(rows: list[Row]) -> tuple[conditions.Condition, ...]:
    if not 0 < len(rows) <= conditions.MAX_CONDITIONS:
        raise forms.ValidationError(f"Give 1 to {conditions.MAX_CONDITIONS} conditions.")
    return tuple(_read_row(*row) for row in rows)


def _read_row(field: str, op: str, text: str) -> conditions.Condition:
    if op not in _TESTS or "\0" in field + text:
        raise forms.ValidationError("A condition holds something that cannot be stored.")
    value: Any = text
    if op in ("exists", _NOT_SET):
        op, value = "exists", op == "exists"
    elif not text:
        raise forms.ValidationError(f"Give a value for {field}.")
    elif op in ("in", "notIn"):
        value = [item.strip() for item in text.split(",") if item.strip()]
    elif op in ("gt", "gte", "lt", "lte") and re.fullmatch(r"-?[0-9]{1,20}(\.[0-9]+)?", text):
        value = float(text) if "." in text else int(text)
    try:
        return conditions.clean(field, op, value)
    except Invalid as error:
        raise forms.ValidationError(f"{field}: {error.detail}" if field else error.detail) from None
