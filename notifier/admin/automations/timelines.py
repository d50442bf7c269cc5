"""Lays out each event's types in the order in which they follow it, with their counts."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from django.utils.text import Truncator, get_text_list

from notifier.admin import display
from notifier.admin.durations import in_words
from notifier.codes import Channel, Reason, TriggerState
from notifier.models import Automation, DeliveryEvent, EventName, TriggeredMessage
from notifier.notifications.triggers import outcomes
from notifier.notifications.triggers.rules import Rule
from notifier.templating import template_versions
from notifier.templating.locales import DEFAULT_LOCALE

_MOODS: dict[TriggerState, display.Mood] = {
    TriggerState.WAITING: "busy",
    TriggerState.SENT: "good",
    TriggerState.STOPPED: "warn",
    TriggerState.SKIPPED: "quiet",
    TriggerState.FAILED: "bad",
}
_OPENING_CHARACTERS = 120


class Figure(NamedTuple):
    label: str
    number: str
    mood: str


@dataclass
class Step:
    rule: Rule
    counts: Counter[TriggerState]
    # Its `unless` events that nobody has reported lately, which may be misspelt.
    unheard: list[str]
    url: str = ""
    buttons: str = ""

    @property
    def when(self) -> str:
        return in_words(int(self.rule.delay.total_seconds())) if self.rule.delay else "At once"

    @property
    def channels(self) -> str:
        type = self.rule.type
        joint = "or" if type.channel_mode == Automation.ChannelMode.FIRST else "and"
        return get_text_list([Channel(channel).label for channel in type.channels], joint)

    @property
    def opening(self) -> str:
        """Return the subject or the first words of its wording."""
        type = self.rule.type
        templates = template_versions.as_templates(type.template_version)
        parts = templates.get(DEFAULT_LOCALE, {}).get(Channel(type.channels[0]).code, {})
        text = parts.get("subject") or parts.get("title") or parts.get("body", "")
        return Truncator(text).chars(_OPENING_CHARACTERS)

    @property
    def figures(self) -> list[Figure]:
        return [
            Figure(state.code, f"{self.counts[state]:,}", mood if self.counts[state] else "quiet")
            for state, mood in _MOODS.items()
        ]

    @property
    def bar(self) -> str:
        parts = ((self.counts[state], mood) for state, mood in _MOODS.items())
        return display.bar(self.counts.total(), *parts)

    def last_fault(self) -> DeliveryEvent | None:
        """Return what was wrong with the latest failure, if that was the wording or its data."""
        if not self.counts[TriggerState.FAILED]:
            return None
        failed = TriggeredMessage.objects.filter(type=self.rule.type, state=TriggerState.FAILED)
        if not (last := failed.order_by("due_at").last()):
            return None
        faults = DeliveryEvent.objects.filter(
            recipient_id=last.recipient_id, notification_id=last.pk, reason=Reason.TEMPLATE_ERROR
        )
        return next(iter(faults), None)


class Timeline(NamedTuple):
    event: str
    is_heard: bool
    steps: list[Step]


def build() -> list[Timeline]:
    types = Automation.objects.filter(trigger__isnull=False).select_related("template_version")
    rules = sorted(map(Rule.for_type, types), key=lambda r: (r.event, r.delay, r.type.key))
    counts = outcomes.counts([rule.type.pk for rule in rules])
    heard = set(EventName.objects.values_list("name", flat=True))
    return [
        Timeline(
            event,
            event in heard,
            [Step(r, counts[r.type.pk], [n for n in r.unless if n not in heard]) for r in own],
        )
        for event, own in groupby(rules, key=lambda rule: rule.event)
    ]
