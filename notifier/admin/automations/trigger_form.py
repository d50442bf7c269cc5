"""The part of a type's form that says which events schedule and stop it."""

from typing import Any

from django import forms
from rest_framework import exceptions

from notifier.admin import theme
from notifier.admin.durations import DurationField, in_words
from notifier.admin.template_editor import as_sentence
from notifier.codes import TriggerState
from notifier.models import NotificationType
from notifier.notifications.triggers import outcomes, rules
from notifier.templating import trigger_changes
from notifier.validation import fields

# Each field of the form, and its name in the API.
_NAMES = {
    "trigger_event": "event",
    "trigger_after": "afterSeconds",
    "trigger_unless": "unless",
    "trigger_once": "once",
}
FIELDS = [*_NAMES, "trigger_confirmed"]


class TriggerForm(theme.ModelForm):
    """It cleans the trigger's fields into one `trigger`, by the API's rules."""

    trigger_event = forms.CharField(
        label="After the event",
        required=False,
        help_text="As your systems report it, such as deposit_started. "
        "The wording can use the event's data.",
    )
    trigger_after = DurationField(
        label="Wait",
        required=False,
        least=0,
        most=rules.MAX_DELAY_SECONDS,
        help_text="Such as 30 minutes or 3 days. A repeat of the event restarts the clock. "
        "If you change this, those who are waiting keep their times.",
    )
    trigger_unless = forms.CharField(
        label="Unless",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="The events that stop it, one a line or with commas between. "
        "A change also holds for those who are waiting.",
    )
    trigger_once = forms.BooleanField(
        label="Only once", required=False, help_text="Whoever has had it never gets it again."
    )
    trigger_confirmed = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = self.instance.trigger or {}
        self.initial.update({ours: stored[name] for ours, name in _NAMES.items() if stored})
        self.initial["trigger_unless"] = "\r\n".join(stored.get("unless", ()))

    def clean(self) -> dict[str, Any]:
        super().clean()
        confirmed = self.cleaned_data.pop("trigger_confirmed", "")
        typed = {name: self.cleaned_data.pop(ours, None) for ours, name in _NAMES.items()}
        typed["unless"] = self._names_in(typed["unless"] or "")
        self.cleaned_data["trigger"] = None
        if typed["event"]:
            self._read_trigger({name: value for name, value in typed.items() if value})
        if not self.errors:
            self._confirm_stopping(confirmed)
        return self.cleaned_data

    def _names_in(self, text: str) -> list[str]:
        # The API can store a name with a comma, which must survive this form.
        stored = (self.instance.trigger or {}).get("unless", ())
        lines = ([line] if line in stored else line.split(",") for line in text.splitlines())
        return [name.strip() for names in lines for name in names if name.strip()]

    def _read_trigger(self, given: dict[str, Any]) -> None:
        try:
            self.cleaned_data["trigger"] = fields.shared(rules.TriggerRule).run_validation(given)
        except exceptions.ValidationError as error:
            faults: Any = error.detail
            for ours, name in _NAMES.items():
                if name in faults:
                    self.add_error(ours, as_sentence(exceptions.ValidationError(faults[name])))

    def _confirm_stopping(self, confirmed: str) -> None:
        """Refuse the first save of a change that would stop people who are waiting."""
        before, after = self.instance.trigger, self.cleaned_data["trigger"]
        change = f"to {after['event']}" if after else "to none"
        if confirmed == change or not trigger_changes.stops_the_waiting(before, after):
            return
        if waiting := count_waiting(self.instance):
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["trigger_confirmed"] = change  # type: ignore[index]
            self.add_error(
                None,
                f"Nothing is saved yet. This cancels what waits after {before['event']}: "
                f"{waiting:,} in all. Save again if that is what you want.",
            )


def count_waiting(type: NotificationType) -> int:
    return outcomes.counts([type.pk])[type.pk][TriggerState.WAITING]


def describe(type: NotificationType) -> str:
    if not type.trigger:
        return "None"
    rule = rules.Rule.for_type(type)
    when = in_words(type.trigger["afterSeconds"]) if rule.delay else "Right"
    unless = f", unless {' or '.join(rule.unless)}" if rule.unless else ""
    return f"{when} after {rule.event}{unless}{', only once' if rule.once else ''}"
