"""The part of the campaign form that makes it a series."""

import calendar
from datetime import date, time
from typing import Any

from django import forms

from campaigns.models import Campaign
from campaigns.targeting import repeats

FIELDS = ["repeat_at", "repeat_days", "repeat_local", "repeat_until"]


class RepeatForm(forms.Form):
    repeat_at = forms.TimeField(
        label="Time of day",
        required=False,
        widget=forms.TimeInput({"type": "time", "class": "n-input"}, "%H:%M"),
    )
    repeat_days = forms.MultipleChoiceField(
        label="Days",
        choices=list(zip(repeats.DAYS, calendar.day_abbr, strict=True)),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none for every day.",
    )
    repeat_local = forms.BooleanField(label="In each person's own zone", required=False)
    repeat_until = forms.DateField(
        label="Last day",
        required=False,
        widget=forms.DateInput({"type": "date", "class": "n-input"}, "%Y-%m-%d"),
        help_text="Empty to go on until you end it.",
    )

    def clean(self) -> dict[str, Any]:
        given = super().clean() or {}
        given["repeat"] = None
        if given.get("when") == "repeat" and not self.errors.keys() & set(FIELDS):
            if given["repeat_at"] is None:
                self.add_error("repeat_at", "Give a time of day.")
            else:
                given["repeat"] = repeats.clean(*(given[name] for name in FIELDS))
        return given


def initial(campaign: Campaign) -> dict[str, Any]:
    if not campaign.repeat:
        return {}
    repeat = repeats.for_series(campaign)
    return {
        "when": "repeat",
        "repeat_at": time.fromisoformat(repeat.at),
        "repeat_days": repeat.days,
        "repeat_local": repeat.local,
        "repeat_until": date.fromisoformat(repeat.until) if repeat.until else None,
    }
