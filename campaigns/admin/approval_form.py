from typing import Any

from django import forms

from campaigns.models import Campaign
from notifier.admin import theme


class ApprovalForm(theme.Form):
    """Asks which variant the rest get, if there is a choice."""

    variant = forms.ChoiceField(label="Send the rest", required=False, widget=forms.RadioSelect)

    def __init__(self, *given: Any, initial: dict[str, Any]) -> None:
        super().__init__(*given, initial=initial)
        if len(names := initial["variants"]) < 2:
            del self.fields["variant"]
            return
        choices = [(name, f"Only “{name}”") for name in names]
        field: Any = self.fields["variant"]
        field.choices = [*choices, ("", "Every variant, divided as before")]


def initial(campaign: Campaign) -> dict[str, Any]:
    return {
        "variants": [template_version.variant for template_version in campaign.template_versions]
    }
