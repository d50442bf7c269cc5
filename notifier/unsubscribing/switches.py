"""The switches that the preference page offers, grouped by category."""

from collections import defaultdict
from typing import NamedTuple

from django.utils.translation import gettext, gettext_noop

from notifier import channels
from notifier.codes import Channel
from notifier.models import NotificationType, Recipient
from notifier.people import preferences
from notifier.templating import locales

# These are in the page's catalogues, so they follow its language. A type's own labels come first.
BUILT_IN_NAMES = {
    "marketing": gettext_noop("Offers and news"),
    "weekly_digest": gettext_noop("Weekly digest"),
    "order_shipped": gettext_noop("Shipping updates"),
    "lineup_reminder": gettext_noop("Lineup reminders"),
    "lineup_alert": gettext_noop("Lineup alerts"),
    "match_update": gettext_noop("Delays and cancellations"),
    "matches": gettext_noop("Your matches"),
}


class Switch(NamedTuple):
    # A type's key, or a category.
    name: str
    channel: Channel
    enabled: bool

    @property
    def id(self) -> str:
        return f"{self.channel.code}:{self.name}"

    @property
    def channel_name(self) -> str:
        return str(channels.spec_for(self.channel).public_name)


class Row(NamedTuple):
    label: str
    switches: list[Switch]

    @property
    def name(self) -> str:
        return self.switches[0].name


class Group(NamedTuple):
    # The whole category. The types that have none make a group without it.
    whole: Row | None
    rows: list[Row]

    @property
    def all_rows(self) -> list[Row]:
        return [self.whole, *self.rows] if self.whole else self.rows


def title(type: NotificationType, locale: str) -> str:
    """Return a type's label in the nearest locale, or else its key in words."""
    labels = type.labels
    if label := labels.get(locales.nearest(locale, tuple(labels)) or locales.DEFAULT_LOCALE):
        return str(label)
    if type.key in BUILT_IN_NAMES:
        return gettext(BUILT_IN_NAMES[type.key])
    return type.key.translate(str.maketrans("_-.", "   ")).capitalize()


def as_type(category: str) -> NotificationType:
    """Return a type that stands for a whole category, with the labels of its namesake, if any."""
    labels = NotificationType.objects.filter(key=category).values_list("labels", flat=True).first()
    return NotificationType(key=category, labels=labels or {})


def groups(recipient: Recipient, locale: str = "") -> list[Group]:
    """Return a switch for everything that can be switched off and is not hidden, widest first."""
    stored = preferences.Stored(recipient)
    by_type = defaultdict[NotificationType, list[Switch]](list)
    for type, channel, enabled in stored.in_effect():
        if not (type.mandatory or type.hidden):
            by_type[type].append(Switch(type.key, channel, enabled))
    categories = sorted({type.category for type in by_type} - {""})
    found = []
    for category in categories:
        members = [type for type in by_type if category in (type.key, type.category)]
        whole = next((type for type in members if type.key == category), None) or as_type(category)
        used = sorted({switch.channel for type in members for switch in by_type[type]})
        switches = [Switch(category, channel, stored.gets(whole, channel)) for channel in used]
        rows = [Row(title(t, locale), by_type[t]) for t in members if t is not whole]
        found.append(Group(Row(title(whole, locale), switches), rows))
    others = [type for type in by_type if not type.category and type.key not in categories]
    if others:
        found.append(Group(None, [Row(title(type, locale), by_type[type]) for type in others]))
    return found


def of_person(recipient: Recipient) -> list[Switch]:
    rows = [row for group in groups(recipient) for row in group.all_rows]
    return [switch for row in rows for switch in row.switches]
