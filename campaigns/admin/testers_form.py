"""Asks who is to get a test of a campaign."""

from django import forms

from campaigns.admin.audience_form import split_ids
from campaigns.checking import previews
from notifier.admin import theme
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
