"""What each person wants to receive. The claim reads these rows itself; nothing caches them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models.functions import Now

from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.models import NotificationType, Preference, PreferenceChange, Recipient
from notifier.people import recipients
from notifier.wording import wordings


class Effective(NamedTuple):
    type: NotificationType
    channel: Channel
    enabled: bool


def wants(type: NotificationType, choices: Mapping[str, bool]) -> bool:
    """Whether a person with these choices on a channel, by type key, gets this type there."""
    general = choices.get(Preference.EVERY_TYPE, type.default_enabled)
    return type.mandatory or choices.get(type.key, general)


def is_wanted(recipient: Recipient, type: NotificationType, channel: Channel) -> bool:
    choices = recipient.preferences.filter(channel=channel).values_list("type_key", "enabled")
    return wants(type, dict(choices))


@transaction.atomic
def choose(
    recipient: Recipient, type_key: str, channel: Channel, enabled: bool, *, source: str
) -> None:
    # One change at a time per person, so that the history's order is the real one.
    recipients.hold(recipient)
    choices = recipient.preferences.filter(channel=channel)
    if type_key == Preference.EVERY_TYPE:
        cleared, _ = choices.exclude(type_key=type_key).delete()
    else:
        _check_can_be_chosen(type_key)
        cleared = 0
    if not cleared and choices.filter(type_key=type_key, enabled=enabled).exists():
        return
    key: dict[str, Any] = {"recipient": recipient, "type_key": type_key, "channel": channel}
    Preference.objects.update_or_create(**key, defaults={"enabled": enabled, "changed_at": Now()})
    PreferenceChange.objects.create(**key, enabled=enabled, source=source)


def in_effect(recipient: Recipient) -> list[Effective]:
    """The value for each type, on each channel that it can use or that the person has set."""
    choices: dict[int, dict[str, bool]] = {channel: {} for channel in Channel}
    for preference in recipient.preferences.all():
        choices[preference.channel][preference.type_key] = preference.enabled
    return [
        Effective(type, channel, wants(type, choices[channel]))
        for type in NotificationType.objects.select_related("options").order_by("key")
        for channel in Channel
        if channel in type.channels
        or type.key in choices[channel]
        or wordings.DEFAULT_LOCALE in wordings.on_channel(type.wording_id, channel)
    ]


def _check_can_be_chosen(type_key: str) -> None:
    type = NotificationType.objects.filter(key=type_key).first()
    if type is None:
        raise Refusal("unknown_type", "No type has this key.", field="type")
    if type.mandatory:
        raise Refusal("mandatory_type", "This type cannot be switched off.", field="type")
