"""A form field that edits a filter as rows of field, test and value."""

from itertools import zip_longest
from typing import Any, NamedTuple

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from campaigns.targeting import attributes, conditions
from notifier.errors import Invalid
from notifier.validation.storable import check_storable

_NOT_SET = "missing"
_TESTS = conditions.OPERATORS | {_NOT_SET: "is not set"}
_OWN_FIELDS = {
    "locale": "Language, such as pt-BR",
    "timezone": "Time zone, such as Asia/Kolkata",
    "email": "Email address",
    "phone": "Phone number",
    conditions.CREATED_AT: "Sign-up date, such as 2027-03-14",
    conditions.LAST_CLICK: "Last click in any message",
}


class TypedCondition(NamedTuple):
    """One condition, as it was typed."""

    field: str = ""
    op: str = "eq"
    value: str = ""
    # Whether it is joined to the line above by "or".
    is_alternative: bool = False


def as_rows(stored: list[conditions.Condition]) -> list[TypedCondition]:
    rows = []
    for condition in stored:
        for place, plain in enumerate(conditions.alternatives(condition)):
            op, value = plain["op"], conditions.as_text(plain)
            if op == "exists":
                op, value = op if plain["value"] else _NOT_SET, ""
            rows.append(TypedCondition(conditions.name(plain), op, value, place > 0))
    return rows


class ConditionsWidget(forms.Widget):
    def id_for_label(self, id_: str) -> str:
        return ""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[TypedCondition]:
        columns = (data.getlist(f"{name}-{part}") for part in ("field", "op", "value", "join"))
        rows: list[TypedCondition] = []
        in_same_group = False
        for field, op, value, join in zip_longest(*columns, fillvalue=""):
            # An empty line is dropped, but its "and" still parts the lines around it.
            in_same_group &= join == "or"
            if (field + value).strip():
                rows.append(TypedCondition(field.strip(), op, value.strip(), in_same_group))
                in_same_group = True
        return rows

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        in_use = [conditions.name({"field": conditions.ATTRIBUTE + n}) for n in attributes.names()]
        events = {conditions.EVENT + n: "Last time it happened" for n in attributes.event_names()}
        offered = dict.fromkeys(in_use, "Attribute") | events | _OWN_FIELDS
        context = {"name": name, "rows": value or [TypedCondition()], "tests": _TESTS}
        context["offered"] = offered.items()
        return SafeString(render_to_string("admin/campaigns/conditions.html", context))


class ConditionsField(forms.Field):
    """A field whose value stays as typed rows.

    `read` checks them, when the audience takes a filter.
    """

    widget = ConditionsWidget

    def __init__(self) -> None:
        help_text = (
            "“or” joins a line to the one above it. Put commas between several values, and quotes "
            "around a number that is meant as text. An anniversary needs no value."
        )
        super().__init__(label="Conditions", required=False, help_text=help_text)


def read(rows: list[TypedCondition]) -> tuple[conditions.Condition, ...]:
    if len(rows) > conditions.MAX_CONDITIONS:
        raise forms.ValidationError(f"Give at most {conditions.MAX_CONDITIONS} conditions.")
    groups: list[list[conditions.Condition]] = []
    for row in rows:
        if not row.is_alternative:
            groups.append([])
        groups[-1].append(_read_row(row))
    return tuple({"any": group} if group[1:] else group[0] for group in groups)


def _read_row(row: TypedCondition) -> conditions.Condition:
    field, op, text, _ = row
    if op not in _TESTS:
        raise forms.ValidationError("Choose a test for each condition.")
    try:
        check_storable([field, text])
        if op in ("exists", _NOT_SET):
            return conditions.clean(field, "exists", op == "exists")
        if not text and op != "anniversary":
            raise Invalid("value", "Give a value.")
        condition = conditions.from_text(field, op, text)
        # Between quotes, an escape can spell any character.
        check_storable(condition)
    except Invalid as error:
        raise forms.ValidationError(f"{field}: {error.detail}" if field else error.detail) from None
    return condition
