"""The campaign form. It only parses: `managing.editing` has the rules, as for the API."""

from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import uuid4

from django import forms
from django.utils import timezone

from campaigns.admin import audience_form, conditions_field, example_row, repeat_form, tracking_form
from campaigns.admin.audience_form import AudienceForm
from campaigns.admin.repeat_form import RepeatForm
from campaigns.admin.tracking_form import TrackingForm
from campaigns.admin.variant_form import WORDING_FIELDS, VariantForm
from campaigns.managing import editing
from campaigns.models import Campaign, State
from campaigns.targeting import conditions, local_times
from notifier.admin import versions
from notifier.errors import Refusal
from notifier.models import NotificationType
from notifier.templating import template_versions

MOST_IDS_SHOWN = 5000

# The fields that make up each of `editing.NAMES`, where they are not simply its namesake.
_FIELDS_OF = {
    "audience": audience_form.FIELDS,
    "templates": WORDING_FIELDS,
    "variants": [],
    "send_at": ["send_at", "when"],
    "local_time": ["local_time", "when"],
    "repeat": [*repeat_form.FIELDS, "when"],
    "window_seconds": ["window_minutes"],
    "goal": tracking_form.GOAL_FIELDS,
}


def _fields_of(name: str) -> list[str]:
    return _FIELDS_OF.get(name, [name])


class _MomentField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and not 2000 <= moment.year < 9000:
            raise forms.ValidationError("Check the year.")
        return moment


class _WallClockField(forms.CharField):
    """A local time in any zone.

    Django's own field refuses one that the site's zone skips or repeats.
    """

    widget = forms.DateTimeInput

    def to_python(self, value: Any) -> str | None:
        try:
            return local_times.parse(value) if value else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class CampaignForm(RepeatForm, TrackingForm, AudienceForm, VariantForm):
    token = forms.CharField(widget=forms.HiddenInput, max_length=32, initial=lambda: uuid4().hex)
    name = forms.CharField(max_length=200, help_text="For your own use: recipients do not see it.")
    when = forms.ChoiceField(
        label="Send",
        choices={
            "now": "As soon as it is started",
            "send_at": "At a set time",
            "local_time": "At a time of day in each person's own zone",
            "repeat": "Every day, or on some days of the week",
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
        """Make the form for a campaign, or for a new one. `model` is a campaign to copy."""
        super().__init__(data, stored=campaign or model, initial=_initial(campaign or model))
        self.campaign = campaign
        if campaign:
            # Its type may have gained a trigger since.
            own = NotificationType.objects.filter(pk=campaign.type_id)
            self.fields["type"].queryset |= own  # type: ignore[attr-defined]
        self.fields["match"].widget.choices = audience_form.match_choices(self.initial.get("match"))
        for name in example_row.FIELDS:
            self.fields[name].widget.attrs["data-previewed"] = name
        for name in ("send_at", "expires_at"):
            self.fields[
                name
            ].label = f"{self.fields[name].label} ({timezone.get_current_timezone()})"
        self.fields["repeat_local"].help_text = f"Otherwise in {timezone.get_current_timezone()}."
        if campaign is None:
            return
        if campaign.member_count > MOST_IDS_SHOWN:
            self.keeps_user_ids = True
            help_text = f"Leave this empty to keep its {campaign.member_count:,} user ids."
            self.fields["user_ids"].help_text = help_text
        # A browser does not send the channel when it is disabled, and the wording needs it.
        for name in editing.NAMES.keys() - editing.changeable(campaign) - {"channel", "templates"}:
            # A page from before the campaign went on keeps what was typed, and `clean` refuses it.
            if not any(field in self.data for field in _fields_of(name)):
                for field in _fields_of(name):
                    self.fields[field].disabled = True
        versions.guard(self, _facts(campaign))

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        for name in ("send_at", "local_time"):
            if given.get("when") != name:
                given[name] = None
            elif not given.get(name) and name not in self.errors:
                self.add_error(name, "Give a date and a time.")
        if given["repeat"]:
            # Its field is hidden, and may hold what was typed before.
            given["expires_at"] = None
        if self.campaign:
            self._refuse_what_is_fixed(self.campaign)
        return given

    @cached_property
    def changed_settings(self) -> set[str]:
        """Return the settings of `editing.NAMES` whose fields differ from what is stored."""
        return {name for name in editing.NAMES if {*_fields_of(name)} & {*self.changed_data}}

    def _refuse_what_is_fixed(self, campaign: Campaign) -> None:
        detail = f"The campaign is {campaign.state} now, so this cannot change. Put it back."
        if campaign.state == State.PAUSED:
            detail = "The campaign has begun to send, so this cannot change. Put it back."
        elif campaign.state == State.RUNNING:
            detail = "This cannot change while the campaign is running."
        for name in self.changed_settings - editing.changeable(campaign):
            for field in {*_fields_of(name)} & {*self.changed_data} - self.errors.keys():
                self.add_error(field, detail)

    def save(self, author: str) -> editing.Saved | None:
        """Save the campaign. If that is refused, return None and leave the error on the form."""
        given = self.cleaned_data
        minutes = given["window_minutes"]
        settings = {name: given[name] for name in editing.NAMES if name in given} | {
            "type": given["type"].key,
            "window_seconds": round(minutes * 60) if minutes else None,
        }
        del settings["templates"]
        try:
            if self.campaign is None:
                settings |= self.template_version()
                return editing.create(author=author, idempotency_key=given["token"], **settings)
            # What was left alone keeps the precision that the API gave it.
            changes = {name: settings[name] for name in settings if name in self.changed_settings}
            if given["repeat"]:
                changes["expires_at"] = None
            return editing.edit(
                self.campaign.pk, author=author, **changes, **self.template_version()
            )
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
        field = next(iter(_fields_of(name)), None) if name else None
        self.add_error(field if field and not self.fields[field].disabled else None, refusal.detail)


def settings_of(campaign: Campaign) -> versions.Facts:
    """Return everything that the form can change, under the form's labels."""
    return {**versions.of_form(CampaignForm(None, model=campaign)), **_facts(campaign)}


def _facts(campaign: Campaign) -> versions.Facts:
    """Return the stored facts that an edit rests on, beyond the fields' initial values."""
    stage = "a draft" if campaign.state == State.DRAFT else "started"
    return {
        "The campaign": "begun to send" if campaign.launched_at else stage,
        "Conditions": conditions.describe_all(campaign.conditions),
        "Segment": {s["key"]: conditions.describe_all(s["conditions"]) for s in campaign.segments},
        "Templates": {
            each.variant: template_versions.as_templates(each)
            for each in campaign.template_versions
        },
        "Weight of": {str(variant): variant.weight for variant in campaign.variant_list},
        "Number of user ids": campaign.member_count or None,
    }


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
        "templates": template_versions.as_templates(campaign.template_version),
        "holdout_percent": campaign.holdout_percent,
        "source": campaign.source,
        "conditions": conditions_field.as_rows(campaign.conditions),
        **audience_form.initial_segments(campaign),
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
        **tracking_form.initial(campaign),
        **repeat_form.initial(campaign),
    }


def _to_the_minute(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(second=0, microsecond=0)
