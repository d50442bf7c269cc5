"""The part of the campaign form that says what to count."""

from typing import Any

from django import forms

from campaigns.managing import editing
from campaigns.models import Campaign, Goal
from notifier.validation import values

_HOUR = 3600

GOAL_FIELDS = ["goal_event", "goal_hours"]


class TrackingForm(forms.Form):
    track = forms.BooleanField(
        label="Count clicks and opens",
        required=False,
        help_text="Links in HTML mail go through a redirect. Opens come only from your app.",
    )
    goal_event = forms.CharField(
        label="Goal",
        required=False,
        max_length=values.MAX_ID_LENGTH,
        help_text="An event that your developers report, such as purchase. Empty for none.",
    )
    goal_hours = forms.FloatField(
        label="Within (hours)",
        required=False,
        initial=72,
        min_value=0,
        max_value=editing.LONGEST_GOAL_SECONDS // _HOUR,
        help_text="From when each person was sent it.",
    )

    def clean_goal_event(self) -> str:
        event: str = self.cleaned_data["goal_event"]
        try:
            return event and values.identifier(event)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> dict[str, Any]:
        given = super().clean() or {}
        event, seconds = given.get("goal_event"), round((given.get("goal_hours") or 0) * _HOUR)
        if event and not seconds and "goal_hours" not in self.errors:
            self.add_error("goal_hours", "Say how long a person has to reach the goal.")
        given["goal"] = Goal(event, seconds) if event else None
        return given


def initial(campaign: Campaign) -> dict[str, Any]:
    shown: dict[str, Any] = {"track": campaign.track}
    if goal := campaign.goal:
        # Four places tell every second apart.
        shown |= {"goal_event": goal.event, "goal_hours": round(goal.seconds / _HOUR, 4)}
    return shown
