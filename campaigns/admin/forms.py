"""The campaign form. It only parses: `campaigns.editing` has the rules, as for the API."""

import re
from datetime import datetime
from typing import Any
from uuid import uuid4

from django import forms
from django.utils import timezone

from campaigns.admin import conditions_field
from campaigns.checking import previews
from campaigns.managing import editing
from campaigns.models import Campaign, RecipientList, Source
from campaigns.targeting import entrants, local_times
from notifier.admin import theme
from notifier.admin.template_editor import TemplatesField
from notifier.codes import Channel, Priority
from notifier.errors import Refusal
from notifier.models import NotificationType
from notifier.validation import values
from notifier.wording import wordings

MOST_IDS_SHOWN = 5000

# The fields that make up each of `editing.NAMES`, where they are not simply its namesake.
_FIELDS_OF = {
    "audience": ["source", "conditions", "recipient_list", "match", "user_ids", "excluded_lists"],
    "send_at": ["send_at", "when"],
    "local_time": ["local_time", "when"],
    "window_seconds": ["window_minutes"],
}


def _split_ids(text: str) -> tuple[str, ...]:
    # An id may hold a comma, so commas only separate the ids of a single line.
    pieces = text.splitlines() if "\n" in text.strip() else re.split(r"[,;\t]", text)
    try:
        return tuple(dict.fromkeys(values.identifier(p.strip()) for p in pieces if p.strip()))
    except ValueError as error:
        raise forms.ValidationError(f"A user id is not valid. {error}") from None


class _MomentField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and not 2000 <= moment.year < 9000:
            raise forms.ValidationError("Check the year.")
        return moment


class _WallClockField(forms.CharField):
    """Django's own field refuses a time that the site's zone skips or repeats."""

    widget = forms.DateTimeInput

    def to_python(self, value: Any) -> str | None:
        try:
            return local_times.parse(value) if value else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class _ListLabels:
    def label_from_instance(self, recipient_list: Any) -> str:
        return f"{recipient_list} ({recipient_list.size:,})"


class _ListField(_ListLabels, forms.ModelChoiceField):
    pass


class _ListsField(_ListLabels, forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple


class AudienceForm(theme.Form):
    """As much of the form as the reachable count needs."""

    channel = forms.TypedChoiceField(
        choices=Channel.choices, coerce=int, initial=Channel.PUSH.value
    )
    type = forms.ModelChoiceField(
        NotificationType.objects.filter(priority=Priority.BULK).order_by("key"),
        to_field_name="key",
        empty_label=None,
        initial=editing.DEFAULT_TYPE,
        help_text="People unsubscribe by type, and the frequency cap counts by type.",
    )
    source = forms.ChoiceField(
        label="Send to", choices=Source.choices, initial=Source.ALL.value, widget=forms.RadioSelect
    )
    conditions = conditions_field.ConditionsField(
        label="All of these must hold",
        required=False,
        help_text="Name locale, timezone or any attribute. Separate several values with commas.",
    )
    recipient_list = _ListField(RecipientList.objects.order_by("key"), label="List", required=False)
    match = forms.CharField(required=False, max_length=200, strip=False, widget=forms.Select)
    user_ids = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 4}), help_text="One a line."
    )
    excluded_lists = _ListsField(
        RecipientList.objects.order_by("key"), label="Leave out these lists", required=False
    )

    keeps_user_ids = False

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors and not self.fields["source"].disabled:
            source = Source(given["source"])
            excluded = tuple(each.key for each in given["excluded_lists"])
            try:
                given["audience"] = editing.Audience(
                    source, excluded_keys=excluded, **self._people(source)
                )
            except forms.ValidationError as error:
                field = {
                    Source.FILTER: "conditions",
                    Source.LIST: "recipient_list",
                    Source.MATCH: "match",
                }
                self.add_error(field.get(source, "user_ids"), error)
        return given

    def _people(self, source: Source) -> dict[str, Any]:
        given = self.cleaned_data
        if source == Source.FILTER:
            return {"conditions": conditions_field.read(given["conditions"])}
        if source == Source.LIST:
            if not given["recipient_list"]:
                raise forms.ValidationError("Choose a list.")
            return {"list_key": given["recipient_list"].key}
        if source == Source.MATCH:
            if not entrants.find(given["match"]):
                raise forms.ValidationError("Choose a match.")
            return {"match_key": given["match"]}
        if source == Source.USER_IDS:
            user_ids = _split_ids(given["user_ids"])
            if len(user_ids) > editing.MAX_USER_IDS:
                raise forms.ValidationError("That is too many. Upload them as a list.")
            if not user_ids and not self.keeps_user_ids:
                raise forms.ValidationError("Give at least one user id.")
            return {"user_ids": user_ids}
        return {}


class CampaignForm(AudienceForm):
    token = forms.CharField(widget=forms.HiddenInput, max_length=32, initial=lambda: uuid4().hex)
    name = forms.CharField(max_length=200, help_text="For your own use: recipients do not see it.")
    templates = TemplatesField(
        label="",
        channels_from=["channel"],
        examples="user.first_name = Sam",
        help_text='Address people with {{ user.first_name | default("there") }}. '
        "{{ unsubscribe_url }} is their link to opt out.",
    )
    when = forms.ChoiceField(
        label="Send",
        choices={
            "now": "As soon as it is started",
            "send_at": "At a set time",
            "local_time": "At a time of day in each person's own zone",
        },
        initial="now",
        widget=forms.RadioSelect,
    )
    send_at = _MomentField(label="Start time", required=False)
    local_time = _WallClockField(
        required=False, help_text="Where this time has already passed, it goes at once."
    )
    rate = forms.FloatField(
        label="People a second",
        required=False,
        min_value=editing.LOWEST_RATE,
        max_value=editing.HIGHEST_RATE,
        help_text="Empty for as fast as the provider allows.",
    )
    window_minutes = forms.FloatField(
        label="Spread over (minutes)",
        required=False,
        min_value=0,
        max_value=editing.LONGEST_WINDOW_SECONDS // 60,
        help_text="So that not everyone opens it at once.",
    )
    first_wave = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=10**9,
        help_text="After this many people it waits for your approval.",
    )
    max_failure_percent = forms.IntegerField(
        label="Pause at this share of failures (%)",
        min_value=0,
        max_value=100,
        initial=Campaign._meta.get_field("max_failure_percent").default,
        help_text="100 turns this guard off.",
    )
    expires_at = _MomentField(
        label="Deadline", required=False, help_text="Nothing goes out after this."
    )

    def __init__(
        self, data: Any, *, campaign: Campaign | None = None, model: Campaign | None = None
    ) -> None:
        """`model` is a campaign to copy."""
        super().__init__(data, initial=_initial(campaign or model))
        self.campaign = campaign
        self.fields["match"].widget.choices = _match_choices(self.initial.get("match"))
        for name in ("send_at", "expires_at"):
            self.fields[
                name
            ].label = f"{self.fields[name].label} ({timezone.get_current_timezone()})"
        if campaign is None:
            return
        if campaign.member_count > MOST_IDS_SHOWN:
            self.keeps_user_ids = True
            help_text = f"Leave this empty to keep its {campaign.member_count:,} user ids."
            self.fields["user_ids"].help_text = help_text
        # A browser does not send the channel when it is disabled, and the wording needs it.
        for name in editing.NAMES.keys() - editing.changeable(campaign) - {"channel"}:
            for field in _FIELDS_OF.get(name, [name]):
                self.fields[field].disabled = True

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        for name in ("send_at", "local_time"):
            if given.get("when") != name:
                given[name] = None
            elif not given.get(name) and name not in self.errors:
                self.add_error(name, "Give a date and a time.")
        return given

    def save(self, author: str) -> editing.Saved | None:
        """None if it was refused; the form then has the error."""
        given = self.cleaned_data
        minutes = given["window_minutes"]
        settings = {name: given[name] for name in editing.NAMES if name in given} | {
            "type": given["type"].key,
            "window_seconds": round(minutes * 60) if minutes else None,
        }
        try:
            if self.campaign is None:
                return editing.create(author=author, idempotency_key=given["token"], **settings)
            # What was left alone keeps the precision that the API gave it.
            changed = set(self.changed_data)
            changes = {n: v for n, v in settings.items() if changed & {*_FIELDS_OF.get(n, [n])}}
            return editing.edit(self.campaign.pk, author=author, **changes)
        except Refusal as refusal:
            self._show(refusal)
            return None

    def _show(self, refusal: Refusal) -> None:
        if refusal.code == "idempotency_conflict":
            # They went back to a form that had been saved, and changed it.
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["token"] = uuid4().hex  # type: ignore[index]
            self.add_error(None, "This form has been saved before. Save again for a second draft.")
            return
        spelled = (refusal.field or "").partition(".")[0]
        name = next((name for name, other in editing.NAMES.items() if other == spelled), None)
        field = _FIELDS_OF.get(name, [name])[0] if name else None
        self.add_error(field if field and not self.fields[field].disabled else None, refusal.detail)


def _match_choices(chosen: str | None) -> list[tuple[str, str]]:
    matches = filter(None, [entrants.find(chosen) if chosen else None, *entrants.suggest()])
    labels = {match.key: f"{match.name}, {match.key} ({match.size:,})" for match in matches}
    return [("", "---------"), *labels.items()]


def _initial(campaign: Campaign | None) -> dict[str, Any]:
    if campaign is None:
        return {}
    members = campaign.members.values_list("recipient__user_id", flat=True)
    shown = members if 0 < campaign.member_count <= MOST_IDS_SHOWN else []
    window = campaign.window_seconds
    return {
        "name": campaign.name,
        "channel": campaign.channel,
        "type": campaign.type.key,
        "templates": wordings.as_templates(campaign.wording),
        "source": campaign.source,
        "conditions": conditions_field.as_rows(campaign.conditions),
        "recipient_list": campaign.recipient_list_id,
        "match": campaign.match_key,
        "user_ids": "\r\n".join(shown),
        "excluded_lists": [each.recipient_list_id for each in campaign.exclusions.all()],
        "when": "local_time" if campaign.local_time else "send_at" if campaign.send_at else "now",
        "send_at": _to_the_minute(campaign.send_at),
        "local_time": campaign.local_time and campaign.local_time[:16],
        "expires_at": _to_the_minute(campaign.expires_at),
        "rate": campaign.rate,
        "window_minutes": round(window / 60, 2) if window else None,
        "first_wave": campaign.first_wave,
        "max_failure_percent": campaign.max_failure_percent,
    }


def _to_the_minute(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(second=0, microsecond=0)


class TestForm(theme.Form):
    user_ids = forms.CharField(
        label="User ids",
        help_text="Up to 20, with commas between. They will still get the real one.",
    )
    locale = forms.CharField(
        label="Language", required=False, help_text="Empty for each person's own."
    )

    def clean_user_ids(self) -> tuple[str, ...]:
        user_ids = _split_ids(self.cleaned_data["user_ids"])
        if not 0 < len(user_ids) <= previews.MAX_TESTERS:
            raise forms.ValidationError(f"Give 1 to {previews.MAX_TESTERS} user ids.")
        return user_ids

    def clean_locale(self) -> str | None:
        try:
            return (
                values.locale(self.cleaned_data["locale"]) if self.cleaned_data["locale"] else None
            )
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
