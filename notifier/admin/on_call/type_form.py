"""A type's policy and templates as one form, held to the API's rules."""

import re
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator

from notifier.admin.automations.trigger_form import TriggerForm
from notifier.admin.on_call import type_digest
from notifier.admin.on_call.type_options import NONE, LabelsField, LimitsField
from notifier.admin.template_editor import TemplatesField
from notifier.codes import Channel, Priority
from notifier.errors import Refusal
from notifier.models import NotificationType
from notifier.templating import categories, notification_types, template_versions
from notifier.templating.rendering import RESERVED_VARIABLES

_WORDS = {
    "key": ("Key", "What callers send as the type. It cannot be changed."),
    "channel_mode": ("Send on", ""),
    "ttl_seconds": ("Lifetime in seconds", "Nothing goes out after it."),
    "max_attempts": ("Attempts", ""),
    "retry_seconds": ("First retry after seconds", "The wait then doubles."),
    "fallback_channel": ("Fall back to", "Used when the first channel fails or is not confirmed."),
    "fallback_after_seconds": ("Fall back after seconds", ""),
    "on_unknown": ("If a provider does not answer", ""),
    "category": (
        "Category",
        "An opt-out or a block of it covers this type. Left empty, a bulk type is in marketing. "
        f"For no category, write {NONE}",
    ),
    "mandatory": ("Mandatory", "People cannot turn it off."),
    "default_enabled": ("On by default", ""),
    "secret": ("Secret", "Its data is never shown, and is erased once it has been sent."),
    "cap_count": ("Cap: messages a person", ""),
    "cap_seconds": ("Cap: within seconds", ""),
}
_PAIRS = [("fallback_channel", "fallback_after_seconds"), ("cap_count", "cap_seconds")]
_BY_PRIORITY = notification_types.DEFAULTS_BY_PRIORITY


class ChannelsField(forms.TypedMultipleChoiceField):
    def __init__(self) -> None:
        super().__init__(
            choices=Channel.choices,
            coerce=int,
            widget=forms.CheckboxSelectMultiple,
            help_text="Tick them in the order in which to try them.",
        )

    def has_changed(self, initial: Any, data: Any) -> bool:
        return list(map(str, initial or ())) != list(data or ())


class TypeForm(type_digest.DigestForm, TriggerForm):
    channels = ChannelsField()
    templates = TemplatesField(required=False)
    limits = LimitsField(
        help_text="One a line, such as “5 per address in 3600 seconds” or “1000 per country in "
        "60 seconds for ID, PK”. A request past a limit is refused. Left empty, a critical type "
        f"that goes to a phone gets the usual ones. For no limits, write {NONE}"
    )
    labels = LabelsField(
        help_text="Its name on the preference page: language = name, one a line, such as "
        "“es = Resumen semanal”."
    )
    quiet_hours = forms.BooleanField(
        label="Waits for quiet hours", required=False, help_text="Only bulk types ever do."
    )
    hidden = forms.BooleanField(required=False, help_text="Left off the preference page.")

    class Meta:
        model = NotificationType
        fields = ["priority", "channels", "limits", "labels", "quiet_hours", "hidden", *_WORDS]
        labels = {name: label for name, (label, _) in _WORDS.items()}
        help_texts = {name: text for name, (_, text) in _WORDS.items()}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Staff who may only view get a form without these fields.
        for name in notification_types.RANGES.keys() & self.fields.keys():
            least, most = notification_types.RANGES[name]
            self.fields[name].validators += [MinValueValidator(least), MaxValueValidator(most)]
        if self.instance.template_version_id and "templates" in self.fields:
            self.initial["templates"] = template_versions.as_templates(
                self.instance.template_version
            )
            self.fields["templates"].widget.examples = (
                type_digest.examples(str(self.initial["templates"]))
                if self.instance.digest
                else guess_examples(self.instance.template_version_id, self.initial["templates"])
            )
        if self.instance.priority == Priority.BULK and not self.instance.category:
            self.initial["category"] = NONE
        stored = self.initial.get("templates", {})
        policy = {"priority": self.instance.priority}
        if not self.instance.limits and notification_types.default_limits(stored, policy):
            self.initial["limits"] = NONE
        if "channels" in self.fields:
            order_channels(self)
        self._offer_defaults()

    def _offer_defaults(self) -> None:
        for name in _BY_PRIORITY[Priority.BULK].keys() & self.fields.keys():
            each = (f"{usual[name]:,} if {level.code}" for level, usual in _BY_PRIORITY.items())
            field = self.fields[name]
            field.required, field.initial = False, None
            field.help_text = f"{field.help_text} Left empty: {', '.join(each)}.".strip()

    def clean(self) -> dict[str, Any]:
        super().clean()
        given = self.cleaned_data
        for pair in () if self.errors else _PAIRS:
            empty = [name for name in pair if given[name] is None]
            if len(empty) == 1:
                self.add_error(empty[0], "Fill in both of the pair, or neither.")
        if not self.errors:
            key = given.get("key", self.instance.key)
            for name, usual in _BY_PRIORITY[given["priority"]].items():
                given[name] = given[name] or usual
            typed = given["category"] or categories.default_for(key, given["priority"])
            given["category"] = "" if typed.lower() == NONE else typed
            if not self.data.get("limits", "").strip():
                given["limits"] = notification_types.default_limits(given["templates"], given)
            try:
                notification_types.check(key, given["templates"], given)
            except Refusal as refusal:
                self.add_error(*in_our_words(refusal))
        return given


def order_channels(form: forms.BaseForm) -> None:
    """Put the ticked boxes first and in their order, since boxes are sent as they are shown."""
    labels = {str(channel.value): channel.label for channel in Channel}
    ticked = [value for value in map(str, form["channels"].value() or ()) if value in labels]
    boxes: Any = form.fields["channels"]
    boxes.choices = list((dict.fromkeys(ticked) | labels).items())
    boxes.widget.attrs["data-ordered"] = True


def in_our_words(refusal: Refusal) -> tuple[str | None, str]:
    where = refusal.field or ""
    if where.startswith("templates."):
        return (
            "templates",
            f"{where.removeprefix('templates.').replace('.', ' ')}: {refusal.detail}",
        )
    if where == "fallback.afterSeconds":
        return "fallback_after_seconds", "Must be less than the lifetime."
    if where.startswith("trigger"):
        return "trigger_event", refusal.detail
    if where.startswith("fallback"):
        return "fallback_channel", refusal.detail
    return where if where in ("key", "channels", "category") else None, refusal.detail


def guess_examples(template_version_id: int, templates: template_versions.Templates) -> str:
    """Guess an example value for each variable, from how the templates use it."""
    source = str(templates)
    names = {
        name
        for t in template_versions.compiled(template_version_id).values()
        for name in t.variables
    }
    lines = []
    for name in sorted(names - RESERVED_VARIABLES):
        value = f"<{name}>"
        if loop := re.search(rf"for (\w+) in {re.escape(name)}\b", source):
            keys = sorted(set(re.findall(rf"\b{loop[1]}\.(\w+)", source)))
            item = "{" + ", ".join(f'"{key}": "<{key}>"' for key in keys) + "}"
            value = f"[{item}]" if keys else f'["<{loop[1]}>"]'
        elif re.search(rf"\b{re.escape(name)} *([<>*/]|[-+] |[=!]= *\d)", source):
            value = "2"
        elif re.search(rf"\b{re.escape(name)} *\| *(money|number)", source):
            value = "1499.5"
        elif re.search(rf"\b{re.escape(name)} *\| *(date|time)", source):
            value = "2027-03-14T09:00:00Z"
        elif re.search(rf"money\( *{re.escape(name)}\b", source):
            value = "USD"
        lines.append(f"{name} = {value}")
    return "\n".join(lines)
