"""A type's `trigger` option: the event that schedules it, and those that stop it."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple, Self

from rest_framework.exceptions import ValidationError

from notifier.models import NotificationType
from notifier.notifications import loading
from notifier.notifications.plans import MAX_DAYS_AHEAD
from notifier.sql import Statements
from notifier.validation import fields, values

SQL = Statements(__file__)

MAX_DELAY_SECONDS = MAX_DAYS_AHEAD * 86_400
MAX_UNLESS = 20


class TriggerRule(fields.Body):
    event = fields.Text(
        values.identifier,
        help_text="Naming another, or removing the trigger, cancels the messages that wait.",
    )
    afterSeconds = fields.Whole(
        min_value=0,
        max_value=MAX_DELAY_SECONDS,
        default=0,
        help_text="From the event's `at`. Above 0, a repeat restarts the clock. "
        "A change leaves the messages that wait at their times.",
    )
    unless = fields.Distinct(
        child=fields.Text(values.identifier),
        max_length=MAX_UNLESS,
        default=list,
        help_text="The events that cancel it. A change also holds for the messages that wait.",
    )
    once = fields.Flag(default=False, help_text="A person gets it once in their lifetime.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["event"] in attrs["unless"]:
            raise ValidationError(
                {"unless": "Must not hold the event itself, whose repeat restarts the clock."}
            )
        return attrs


class Rule(NamedTuple):
    type: NotificationType
    event: str
    delay: timedelta
    unless: tuple[str, ...]
    once: bool

    @classmethod
    def for_type(cls, type: NotificationType) -> Self:
        option: Any = type.trigger
        delay = timedelta(seconds=option["afterSeconds"])
        return cls(type, option["event"], delay, tuple(option["unless"]), option["once"])

    @property
    def events(self) -> tuple[str, ...]:
        return self.event, *self.unless


def concerning(names: Iterable[str]) -> list[Rule]:
    """Return the rules that events of these names start or stop."""
    types = SQL.column("concerning", names=list(names))
    return [Rule.for_type(loading.type_from_json(type)) for type in types]
