"""Marketing's form for a triggered type. No field of it can change priority or consent."""

from typing import Any

from django import forms

from notifier.admin.automations.trigger_form import TriggerForm
from notifier.admin.durations import DurationField
from notifier.admin.on_call import type_form
from notifier.admin.template_editor import TemplatesField
from notifier.codes import Priority
from notifier.errors import Refusal
from notifier.models import Automation
from notifier.templating import categories, notification_types, template_versions

_NEW = {
    "priority": Priority.BULK,
    "category": categories.MARKETING,
    # On the preference page, its category stands for it.
    "hidden": True,
    # So that it can be tested before anyone gets it.
    "paused": True,
    **notification_types.DEFAULTS_BY_PRIORITY[Priority.BULK],
}
# Saving a type leaves these to others.
_NOT_POLICY = ["id", "key", "paused", "template_version", "trigger_revision"]


def _duration(name: str, **options: Any) -> DurationField:
    least, most = notification_types.RANGES[name]
    return DurationField(least=int(least), most=int(most), **options)


class AutomationForm(TriggerForm):
    channels = type_form.ChannelsField()
    templates = TemplatesField(channels_from=["channels", "fallback"])
    ttl_seconds = _duration(
        "ttl_seconds",
        label="Give up after",
        help_text="From when it is due. It covers a pause, quiet hours and a late report.",
    )
    cap_count = forms.IntegerField(
        label="At most",
        required=False,
        min_value=1,
        max_value=int(notification_types.RANGES["cap_count"][1]),
        help_text="Messages for one person. Empty for no cap.",
    )
    cap_seconds = _duration("cap_seconds", label="Within", required=False)
    # It keeps the wording of a fallback, which only on-call can choose.
    fallback = forms.CharField(required=False, widget=forms.HiddenInput)

    class Meta:
        model = Automation
        fields = ["key", "channels", "channel_mode", "ttl_seconds", "cap_count", "cap_seconds"]
        labels = {"key": "Name", "channel_mode": "Send on"}
        help_texts = {"key": "Such as welcome_2. It cannot be changed."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("instance"):
            kwargs["instance"] = Automation(**_NEW)
        super().__init__(*args, **kwargs)
        type = self.instance
        self.fields["trigger_event"].required = True
        self.initial["fallback"] = type.fallback_channel
        if type.template_version_id:
            self.initial["templates"] = template_versions.as_templates(type.template_version)
            self.fields["templates"].widget.examples = examples_for(type)
        type_form.order_channels(self)

    def clean_key(self) -> str:
        # A type that shared a category's name would escape an opt-out of marketing.
        if self.cleaned_data["key"] in categories.names():
            raise forms.ValidationError("A type or a category has this name already.")
        return self.cleaned_data["key"]

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        if not self.errors and (given["cap_count"] is None) != (given["cap_seconds"] is None):
            self.add_error("cap_count", "Fill in both of the pair, or neither.")
        if not self.errors:
            key = given.get("key", self.instance.key)
            try:
                notification_types.check(key, given["templates"], self.policy())
            except Refusal as refusal:
                field, sentence = type_form.in_our_words(refusal)
                self.add_error(field if field in self.fields else None, sentence)
        return given

    def policy(self) -> dict[str, Any]:
        """Return the type's whole policy: what was typed, and the rest as it is stored."""
        stored = forms.model_to_dict(self.instance, exclude=_NOT_POLICY)
        return {name: self.cleaned_data.get(name, value) for name, value in stored.items()}


def examples_for(type: Automation) -> str:
    templates = template_versions.as_templates(type.template_version)
    return type_form.guess_examples(type.template_version_id or 0, templates)
