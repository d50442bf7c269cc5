"""The part of the type editor that says how a type gathers digests."""

import json
import re
from typing import Any

from django import forms
from rest_framework import exceptions

from notifier.admin import theme
from notifier.admin.template_editor import as_sentence
from notifier.notifications.digests import rules
from notifier.validation import fields

# Each field of the form, and its name in the API.
FIELDS = {
    "digest_window": "windowSeconds",
    "digest_at": "at",
    "digest_days": "days",
    "digest_key": "key",
    "digest_max_items": "maxItems",
}


class DigestForm(theme.ModelForm):
    """The digest fields of the type form. It cleans them into one `digest`, by the API's rules."""

    digest_window = forms.IntegerField(
        label="Gather for seconds",
        required=False,
        help_text="A person's first item opens the window. One message then carries them all, "
        "and its wording sees “items” and “count”. Leave this tab empty to send each at once.",
    )
    digest_at = forms.CharField(
        label="Or gather until", required=False, help_text="A time in their zone, such as 09:00."
    )
    digest_days = forms.MultipleChoiceField(
        label="On these days",
        required=False,
        choices=[(day, day.title()) for day in rules.DAYS],
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, every day.",
    )
    digest_key = forms.CharField(
        label="A digest for each",
        required=False,
        help_text="A field of the items' data, such as contestId. Optional.",
    )
    digest_max_items = forms.IntegerField(
        label="Most items",
        required=False,
        help_text=f"Beyond this only the count grows. {rules.USUAL_ITEMS} if empty.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = self.instance.digest or {}
        self.initial.update({ours: stored.get(name) for ours, name in FIELDS.items()})

    def clean(self) -> dict[str, Any]:
        super().clean()
        typed = {name: self.cleaned_data.pop(ours, None) for ours, name in FIELDS.items()}
        given = {name: value for name, value in typed.items() if value not in (None, "", [])}
        self.cleaned_data["digest"] = None
        # The number of items is filled in for every digest, so left by itself it means none.
        if given.keys() - {"maxItems"}:
            self._read_digest(given)
        return self.cleaned_data

    def _read_digest(self, given: dict[str, Any]) -> None:
        if ("windowSeconds" in given) == ("at" in given):
            self.add_error("digest_window", "Fill in either this or the time below.")
            return
        try:
            self.cleaned_data["digest"] = fields.shared(rules.DigestRule).run_validation(given)
        except exceptions.ValidationError as error:
            faults: Any = error.detail
            for ours, name in FIELDS.items():
                if name in faults:
                    self.add_error(ours, as_sentence(exceptions.ValidationError(faults[name])))


def describe(digest: dict[str, Any] | None) -> str:
    if not digest:
        return "Does not gather"
    days = ", ".join(digest.get("days", ())).title() or "every day"
    when = f"until {digest['at']}, {days}" if "at" in digest else f"for {digest['windowSeconds']} s"
    each = f", for each {digest['key']}" if "key" in digest else ""
    return f"Gathers {when}{each}, with up to {digest['maxItems']} items"


def examples(source: str) -> str:
    """Make up three items for the editor's preview, with the fields that the templates use."""
    loops = re.findall(r"for (\w+) in items\b", source)
    of_an_item = "|".join([r"items\[-?\d+\]", *loops])
    used = re.findall(rf"""\b(?:{of_an_item})\.(\w+)|attribute=\\?["'](\w+)""", source)
    names = sorted({dotted or quoted for dotted, quoted in used})
    items = [{name: f"<{name} {number}>" for name in names} for number in (1, 2, 3)]
    return f"count = {len(items)}\nitems = {json.dumps(items)}"
