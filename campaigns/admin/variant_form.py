"""The part of the campaign form that holds its templates: one editor, or one for each variant."""

from string import ascii_uppercase
from typing import Any, NamedTuple

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import QueryDict

from campaigns.managing import variants
from campaigns.models import Campaign
from notifier.admin.template_editor import TemplatesField
from notifier.deliveries.groups import MAX_VARIANTS
from notifier.templating import template_versions

# Each variant's inputs have names that start so. Without variants, the first is the one editor.
_PREFIXES = [f"templates{place or ''}" for place in range(MAX_VARIANTS)]
_COUNT = "variant_count"


def _names(prefix: str) -> tuple[str, str, str]:
    return prefix, f"{prefix}-name", f"{prefix}-weight"


WORDING_FIELDS = [*(name for prefix in _PREFIXES for name in _names(prefix)), _COUNT]


class Editor(NamedTuple):
    templates: forms.BoundField
    name: forms.BoundField | None = None
    weight: forms.BoundField | None = None


class VariantForm(forms.Form):
    variant_count = forms.IntegerField(
        widget=forms.HiddenInput, required=False, min_value=0, max_value=MAX_VARIANTS
    )
    holdout_percent = forms.FloatField(
        label="Holdout (%)",
        required=False,
        min_value=0,
        max_value=variants.MOST_HELD_OUT_PERCENT,
        help_text="These people get nothing, which shows what the campaign itself brings.",
    )

    def __init__(self, data: Any, *, stored: Campaign | None, **options: Any) -> None:
        """Make the editors, filled in from the `stored` campaign."""
        rearranged = data and _rearranged(data)
        super().__init__(rearranged or data, **options)
        self.was_rearranged = bool(rearranged)
        drafts = variants.drafts_of(stored) if stored else []
        self.fields[_COUNT].initial = len(drafts)
        self._prefixes = _PREFIXES[: _count(self.data) if data else len(drafts)]
        self.fields["templates"] = _editor()
        for place, prefix in enumerate(self._prefixes):
            draft = drafts[place] if place < len(drafts) else variants.Draft("", 1, {})
            self.fields.update(zip(_names(prefix), _fields(draft), strict=True))

    @property
    def editors(self) -> list[Editor]:
        each = [Editor(*(self[name] for name in _names(prefix))) for prefix in self._prefixes]
        return each or [Editor(self["templates"])]

    @property
    def has_room_for_variant(self) -> bool:
        return len(self._prefixes) < MAX_VARIANTS

    def full_clean(self) -> None:
        super().full_clean()
        if self.was_rearranged:
            # They are still writing, so it is too soon to say what is missing.
            for name in self.errors.keys() - {NON_FIELD_ERRORS}:
                del self.errors[name]

    def is_valid(self) -> bool:
        return super().is_valid() and not self.was_rearranged

    def template_version(self) -> dict[str, Any]:
        """Return `templates` or `variants`, as `editing` takes them."""
        given = ([self.cleaned_data[name] for name in _names(prefix)] for prefix in self._prefixes)
        drafts = [variants.Draft(name, weight, templates) for templates, name, weight in given]
        return {"variants": drafts} if drafts else {"templates": self.cleaned_data["templates"]}


def _editor(templates: template_versions.Templates | None = None) -> TemplatesField:
    return TemplatesField(
        label="",
        initial=templates,
        channels_from=["channel"],
        examples="user.first_name = Sam",
        help_text='Address people with {{ user.first_name | default("there") }}. '
        "{{ unsubscribe_url }} is their link to opt out.",
    )


def _fields(draft: variants.Draft) -> list[forms.Field]:
    name = forms.CharField(label="Variant", initial=draft.name, max_length=variants.LONGEST_NAME)
    weight = forms.FloatField(
        label="Weight",
        initial=int(draft.weight) if draft.weight % 1 == 0 else draft.weight,
        min_value=variants.LOWEST_WEIGHT,
        max_value=variants.HIGHEST_WEIGHT,
        help_text="Twice the weight goes to twice the people.",
    )
    return [_editor(draft.templates), name, weight]


def _count(data: Any) -> int:
    return next(
        (number for number in range(MAX_VARIANTS + 1) if str(number) == data.get(_COUNT)), 0
    )


def _rearranged(data: QueryDict) -> QueryDict | None:
    """Return the form's data with a variant added or removed, if that button was pressed."""
    prefixes = _PREFIXES[: max(1, _count(data))]
    if "add_variant" in data:
        # A new one starts as a copy of the first.
        prefixes = [*prefixes, prefixes[0]][:MAX_VARIANTS]
    elif (unwanted := data.get("remove_variant", "")) in prefixes and len(prefixes) > 1:
        prefixes.remove(unwanted)
    else:
        return None
    moved = QueryDict(mutable=True)
    for key, values in data.lists():
        prefix, dash, part = key.partition("-")
        if prefix not in _PREFIXES:
            moved.setlist(key, values)
        for old, new in zip(prefixes, _PREFIXES, strict=False):
            if prefix == old:
                moved.setlist(new + dash + part, values)
    taken: list[str] = []
    for prefix in _PREFIXES[: len(prefixes)]:
        _, name, weight = _names(prefix)
        if moved.get(name, "") in ("", *taken):
            moved[name] = next(letter for letter in ascii_uppercase if letter not in taken)
        moved.setdefault(weight, "1")
        taken.append(str(moved[name]))
    moved[_COUNT] = str(len(prefixes) if len(prefixes) > 1 else 0)
    return moved
