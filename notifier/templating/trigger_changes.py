"""Decides which types may have a trigger, and what changing one does to those who are waiting."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import F

from notifier.codes import Priority
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType
from notifier.templating import template_versions

# Each of them is one more notification to store for every such event.
MAX_FOR_AN_EVENT = 20


def check(
    key: str,
    templates: template_versions.Templates,
    policy: Mapping[str, Any],
    *,
    is_sent_by_app: bool,
) -> None:
    """Refuse a type that cannot have the trigger in its policy."""
    obstacles = {
        "A critical type must not wait behind a batch of events": (
            policy["priority"] == Priority.CRITICAL
        ),
        "An event's data is kept, and a secret type's must not be": policy["secret"],
        "A digest is scheduled by its own window": policy.get("digest"),
        "Limits refuse requests, and an event is recorded regardless": policy.get("limits"),
        "An app sends this type to whole audiences": is_sent_by_app,
        "This type has no templates of its own": not templates,
    }
    for obstacle, holds in obstacles.items():
        if holds:
            raise Invalid("trigger", f"{obstacle}, so it cannot have a trigger.")
    event = policy["trigger"]["event"]
    others = NotificationType.objects.filter(trigger__event=event).exclude(key=key)
    if others.count() >= MAX_FOR_AN_EVENT:
        raise Refusal(
            "too_many_triggers",
            f"{MAX_FOR_AN_EVENT} types have a trigger on this event, which is the limit.",
            field="trigger.event",
        )


def stops_the_waiting(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> bool:
    """Return whether a change takes away the event for which people are waiting."""
    return before is not None and (after is None or after["event"] != before["event"])


def note(key: str, trigger: Mapping[str, Any] | None) -> None:
    """Raise the type's revision if its new trigger stops the waiting. Call it before saving that.

    The claim refuses messages of an earlier revision, so one row stops any number of them.
    """
    stored = NotificationType.objects.filter(key=key)
    before = stored.select_for_update(no_key=True).values_list("trigger", flat=True).first()
    if stops_the_waiting(before, trigger):
        stored.update(trigger_revision=F("trigger_revision") + 1)


@transaction.atomic
def remove(type: NotificationType) -> None:
    note(type.key, None)
    NotificationType.objects.filter(pk=type.pk).update(trigger=None)
