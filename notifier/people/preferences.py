"""Each person's choices of what to receive.

The claim reads these rows itself; nothing caches them.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson
from django.db import transaction

from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.models import NotificationType, Preference, Recipient, Template
from notifier.people import recipients, unsubscribes
from notifier.sql import Statements
from notifier.templating.locales import DEFAULT_LOCALE

SQL = Statements(__file__)

# A recipient's id, a type's key and a channel.
Choice = tuple[int, str, int]


class Effective(NamedTuple):
    type: NotificationType
    channel: Channel
    enabled: bool


def wants(type: NotificationType, choices: Mapping[str, bool]) -> bool:
    """Return whether a person with these choices on a channel gets this type there."""
    general = choices.get(Preference.EVERY_TYPE, type.default_enabled)
    return type.mandatory or choices.get(type.key, general)


def is_wanted(recipient: Recipient, type: NotificationType, channel: Channel) -> bool:
    choices = recipient.preferences.filter(channel=channel).values_list("type_key", "enabled")
    return _gets(type, channel, dict(choices), unsubscribes.for_recipient(recipient))


@transaction.atomic
def choose(
    recipient: Recipient,
    type_key: str,
    channel: Channel,
    enabled: bool,
    *,
    source: str,
    unsubscribing: bool = False,
) -> None:
    """Switch a type on or off.

    For mail, "on" holds for the mailbox too, as does "off" if `unsubscribing`.
    """
    # One change at a time per person, so that the history's order is the real one.
    recipients.lock(recipient)
    if type_key != Preference.EVERY_TYPE:
        _check_can_be_chosen(type_key)
    choice = (recipient.pk, type_key, channel)
    if unsubscribing and not enabled:
        switch_off([choice], source=source)
    else:
        lifted = (
            enabled and channel == unsubscribes.CHANNEL and unsubscribes.lift(recipient, type_key)
        )
        _set([choice], enabled, source, is_news=lifted)


def switch_off(choices: Iterable[Choice], *, source: str) -> None:
    """Switch types off for people whom the transaction has locked, and for their mailboxes."""
    given = set(choices)
    # The choice for every type replaces the others on its channel.
    wanted = [
        (person, key, channel)
        for person, key, channel in sorted(given)
        if key == Preference.EVERY_TYPE or (person, Preference.EVERY_TYPE, channel) not in given
    ]
    if wanted:
        _set(wanted, False, source)
        unsubscribes.note(
            [(p, key) for p, key, channel in wanted if channel == unsubscribes.CHANNEL]
        )


def _set(choices: list[Choice], enabled: bool, source: str, *, is_news: bool = False) -> None:
    rows = orjson.dumps(choices).decode()
    SQL.run("set", rows=rows, enabled=enabled, source=source[:200], is_news=is_news)


def _gets(
    type: NotificationType, channel: int, choices: Mapping[str, bool], mailbox: dict[str, bool]
) -> bool:
    unsubscribed = channel == unsubscribes.CHANNEL and unsubscribes.holds(mailbox, type.key)
    return type.mandatory or (wants(type, choices) and not unsubscribed)


def in_effect(recipient: Recipient) -> list[Effective]:
    """Return each type's value, on each channel that it can use or the person has set."""
    choices: dict[int, dict[str, bool]] = {channel: {} for channel in Channel}
    mailbox = unsubscribes.for_recipient(recipient)
    for preference in recipient.preferences.all():
        choices[preference.channel][preference.type_key] = preference.enabled
    in_use = NotificationType.objects.values("template_version")
    templates = Template.objects.filter(locale=DEFAULT_LOCALE, template_version__in=in_use)
    written = set(templates.values_list("template_version", "channel"))
    return [
        Effective(type, channel, _gets(type, channel, choices[channel], mailbox))
        for type in NotificationType.objects.order_by("key")
        for channel in Channel
        if channel in type.channels
        or type.key in choices[channel]
        or (type.template_version_id, channel) in written
    ]


def _check_can_be_chosen(type_key: str) -> None:
    type = NotificationType.objects.filter(key=type_key).first()
    if type is None:
        raise Refusal("unknown_type", "No type has this key.", field="type")
    if type.mandatory:
        raise Refusal("mandatory_type", "This type cannot be switched off.", field="type")
