"""Asks who is to get a test of a campaign, and says what became of it."""

from collections.abc import Sequence

from django import forms

from campaigns.admin import page_context
from campaigns.admin.audience_form import split_ids
from campaigns.checking import estimates, previews
from campaigns.models import Campaign
from campaigns.targeting.selection import Sample
from notifier.admin import theme
from notifier.admin.buttons import Caveat
from notifier.codes import Channel
from notifier.models import Recipient
from notifier.validation import values


class TestForm(theme.Form):
    user_ids = forms.CharField(
        label="User ids",
        help_text="Up to 20, with commas between. They will still get the real one.",
    )
    locale = forms.CharField(
        label="Language", required=False, help_text="Empty for each person's own."
    )

    def clean_user_ids(self) -> tuple[str, ...]:
        user_ids = split_ids(self.cleaned_data["user_ids"])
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


def outcome(campaign: Campaign, user_ids: Sequence[str]) -> str:
    """Describe what will become of a test that has just been queued."""
    missed = []
    for tester in Recipient.objects.filter(user_id__in=user_ids).order_by("user_id"):
        alone = Sample([tester.pk], 1, exact=True)
        obstacles = estimates.reach(alone, campaign.type, Channel(campaign.channel)).unreachable
        missed += [reason for reason, _ in page_context.reasons(obstacles)]
    # This is recorded and outlives an erasure, so it names nobody.
    reasons = "; ".join(dict.fromkeys(missed))
    if len(missed) == len(user_ids):
        return Caveat(f"Nobody will get the test: {reasons}.")
    notes = [f"{len(missed)} of the {len(user_ids)} will not get it: {reasons}."] if missed else []
    if stalls := page_context.stalls_of(campaign):
        return Caveat(" ".join(["The test is waiting.", *stalls, *notes]))
    return Caveat(f"The test is on its way. {notes[0]}") if notes else "The test is on its way."
