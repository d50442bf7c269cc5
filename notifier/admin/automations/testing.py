"""Sends an automation's wording to one user at once, with made-up data."""

from typing import Any

from django import forms

from notifier.admin import live_preview, stalls, theme
from notifier.admin.buttons import Caveat
from notifier.admin.support import destinations
from notifier.codes import Channel
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType, Recipient
from notifier.notifications import data_check, intake
from notifier.templating import categories, template_versions
from notifier.templating.rendering import RESERVED_VARIABLES


class TestForm(theme.Form):
    tester = forms.CharField(
        label="User id", max_length=200, help_text="They can still get the real one."
    )
    values = forms.CharField(
        label="The event's data",
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="Name = value, one a line.",
    )

    def clean_tester(self) -> Recipient:
        if tester := Recipient.objects.filter(user_id=self.cleaned_data["tester"]).first():
            return tester
        raise forms.ValidationError("No user has this id.")

    def clean_values(self) -> dict[str, Any]:
        variables = live_preview.example_variables(self.cleaned_data["values"])
        return {name: value for name, value in variables.items() if name not in RESERVED_VARIABLES}


def send(type: NotificationType, tester: Recipient, data: dict[str, Any], *, author: str) -> str:
    """Send a test on each channel that can reach the tester, and say what became of it.

    It goes under the type `marketing`, as a campaign's does, so its own type may be paused.
    """
    marketing = NotificationType.objects.get(key=categories.MARKETING)
    reach = {
        channel: destinations.forecast(tester, marketing, [channel], {})[0]
        for channel in map(Channel, type.channels)
    }
    if not (going := [channel for channel, found in reach.items() if not found.obstacle]):
        raise Invalid("tester", "They have no address for it, or have opted out of marketing.")
    person = data_check.Person(tester.pk, tester.locale, "{}")
    try:
        for channel in going:
            data_check.check(type, channel, data, person, locale="", channel_field="data")
    except Refusal as refusal:
        raise Invalid("values", refusal.detail) from None
    templates = template_versions.as_templates(type.template_version)
    copy = template_versions.save(templates, author=author)
    for channel in going:
        intake.accept_test(marketing, copy, channel, [tester], origin={}, data={tester.pk: data})
    # This is recorded and outlives an erasure, so it names nobody.
    caveats = [f"They cannot be reached by {c.label}." for c in reach if c not in going]
    caveats += stalls.causes(marketing, going)
    sentence = " ".join(["The test is on its way.", *caveats])
    return Caveat(sentence) if caveats else sentence
