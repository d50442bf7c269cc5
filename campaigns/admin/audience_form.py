"""The part of the campaign form that says who is to get it."""

import re
from typing import Any

from django import forms

from campaigns.admin import conditions_field
from campaigns.managing import editing
from campaigns.models import Campaign, RecipientList, Segment, Source
from campaigns.targeting import entrants
from notifier.admin import theme
from notifier.codes import Channel, Priority
from notifier.models import NotificationType
from notifier.validation import values

FIELDS = [
    "source",
    "conditions",
    "segment",
    "recipient_list",
    "match",
    "user_ids",
    "excluded_lists",
    "excluded_segments",
]
_FIELD_OF = {
    Source.SEGMENT: "segment",
    Source.LIST: "recipient_list",
    Source.MATCH: "match",
    Source.USER_IDS: "user_ids",
}
_TYPES = NotificationType.objects.filter(priority=Priority.BULK).order_by("key")


def split_ids(text: str) -> tuple[str, ...]:
    # An id may hold a comma, so commas only separate the ids of a single line.
    pieces = text.splitlines() if "\n" in text.strip() else re.split(r"[,;\t]", text)
    try:
        return tuple(dict.fromkeys(values.identifier(p.strip()) for p in pieces if p.strip()))
    except ValueError as error:
        raise forms.ValidationError(f"A user id is not valid. {error}") from None


class _ListLabels:
    def label_from_instance(self, recipient_list: Any) -> str:
        return f"{recipient_list} ({recipient_list.size:,})"


class _ListField(_ListLabels, forms.ModelChoiceField):
    pass


class _ListsField(_ListLabels, forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple


class AudienceForm(theme.Form):
    """The fields of the campaign form that the count of reachable people needs."""

    channel = forms.TypedChoiceField(
        choices=Channel.choices, coerce=int, initial=Channel.PUSH.value
    )
    type = forms.ModelChoiceField(
        _TYPES.filter(trigger__isnull=True),
        to_field_name="key",
        empty_label=None,
        initial=editing.DEFAULT_TYPE,
        help_text="People unsubscribe from its category, and the frequency cap counts by type.",
    )
    source = forms.ChoiceField(
        label="Send to", choices=Source.choices, initial=Source.ALL.value, widget=forms.RadioSelect
    )
    conditions = conditions_field.ConditionsField()
    segment = forms.ModelChoiceField(
        Segment.objects.order_by("key"), to_field_name="key", required=False
    )
    recipient_list = _ListField(RecipientList.objects.order_by("key"), label="List", required=False)
    match = forms.CharField(required=False, max_length=200, strip=False, widget=forms.Select)
    user_ids = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 4}), help_text="One a line."
    )
    excluded_lists = _ListsField(
        RecipientList.objects.order_by("key"), label="Leave out these lists", required=False
    )
    excluded_segments = forms.ModelMultipleChoiceField(
        Segment.objects.order_by("key"),
        to_field_name="key",
        label="Leave out these segments",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    keeps_user_ids = False

    def clean_excluded_segments(self) -> tuple[str, ...]:
        keys = tuple(segment.key for segment in self.cleaned_data["excluded_segments"])
        if len(keys) > editing.MAX_EXCLUDED_SEGMENTS:
            raise forms.ValidationError(f"Choose at most {editing.MAX_EXCLUDED_SEGMENTS}.")
        return keys

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if self.fields["source"].disabled or self.errors.keys() & set(FIELDS):
            return given
        source = Source(given["source"])
        parts: dict[str, Any] = {"excluded_keys": tuple(e.key for e in given["excluded_lists"])}
        parts["excluded_segments"] = given["excluded_segments"]
        readers = {_FIELD_OF.get(source, "source"): self._people, "conditions": self._conditions}
        for field, read in readers.items():
            try:
                parts |= read(source)
            except forms.ValidationError as error:
                self.add_error(field, error)
        given["audience"] = editing.Audience(source, **parts)
        return given

    def _conditions(self, source: Source) -> dict[str, Any]:
        rows = self.cleaned_data["conditions"] if source in editing.FILTERED else []
        if source == Source.FILTER and not rows:
            raise forms.ValidationError("Give at least one condition.")
        return {"conditions": conditions_field.read(rows)}

    def _people(self, source: Source) -> dict[str, Any]:
        given = self.cleaned_data
        if source == Source.SEGMENT:
            if not given["segment"]:
                raise forms.ValidationError("Choose a segment.")
            return {"segment_key": given["segment"].key}
        if source == Source.LIST:
            if not given["recipient_list"]:
                raise forms.ValidationError("Choose a list.")
            return {"list_key": given["recipient_list"].key}
        if source == Source.MATCH:
            if not entrants.find(given["match"]):
                raise forms.ValidationError("Choose a match.")
            return {"match_key": given["match"]}
        if source == Source.USER_IDS:
            user_ids = split_ids(given["user_ids"])
            if len(user_ids) > editing.MAX_USER_IDS:
                raise forms.ValidationError("That is too many. Upload them as a list.")
            if not user_ids and not self.keeps_user_ids:
                raise forms.ValidationError("Give at least one user id.")
            return {"user_ids": user_ids}
        return {}


def initial_segments(campaign: Campaign) -> dict[str, Any]:
    """Leave out those that were deleted after it began, which the form would refuse."""
    saved = Segment.objects.filter(key__in=[copy["key"] for copy in campaign.segments])
    keys = {segment.key for segment in saved}
    copies = [copy for copy in campaign.segments if copy["key"] in keys]
    return {
        "segment": next((copy["key"] for copy in copies if not copy["excluded"]), None),
        "excluded_segments": [copy["key"] for copy in copies if copy["excluded"]],
    }


def match_choices(chosen: str | None) -> list[tuple[str, str]]:
    matches = filter(None, [entrants.find(chosen) if chosen else None, *entrants.suggest()])
    labels = {match.key: f"{match.name}, {match.key} ({match.size:,})" for match in matches}
    return [("", "---------"), *labels.items()]
