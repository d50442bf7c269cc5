"""Stores and reads choices of what to receive. Nothing caches them: the claim reads the rows.

A person's choice is stored twice: for them, and for the mailbox or number that it concerns. A
message goes only if both allow it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

import orjson
from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Greatest, Least, Now

from notifier import channels
from notifier.codes import Channel, Metric
from notifier.models import HashedPreference, NotificationType, Recipient, Template
from notifier.models.consent import EVERY_CHANNEL, EVERY_TYPE
from notifier.people import choices, hashes, locking, suppressions
from notifier.people.choices import Choice
from notifier.sql import Statements
from notifier.stats import journal
from notifier.templating import categories
from notifier.templating.locales import DEFAULT_LOCALE

# True if the stored choice `other` is an "on" that the "off" named `given` deletes. A row that is
# given too is left to the upsert, since one statement cannot change a row twice.
_IS_WITHIN = """NOT %(enabled)s AND other.enabled
    AND given.channel IN (other.channel, 0)
    AND given.type_key IN (
        other.type_key, '*',
        (SELECT category FROM notifier_notificationtype WHERE key = other.type_key)
    )
    AND (given.owner, other.type_key, other.channel)
        NOT IN (SELECT owner, type_key, channel FROM given)"""
SQL = Statements(__file__, owners=suppressions.OWNERS, is_within=_IS_WITHIN)

# The cause that the API and the feed give for an opt-out which is an address's alone.
UNSUBSCRIBE = "unsubscribe"


class Effective(NamedTuple):
    type: NotificationType
    channel: Channel
    enabled: bool


class Stored:
    """The choices of one person, and of their mailbox and number."""

    def __init__(self, recipient: Recipient) -> None:
        rows = recipient.preferences.values_list("type_key", "channel", "enabled")
        self.own = list(map(Choice._make, rows))
        self._digests = hashes.own_addresses([recipient.pk])[recipient.pk]
        self._by_digest = of_addresses(self._digests.values())

    def gets(self, type: NotificationType, channel: int) -> bool:
        digest = self._digests.get(channels.spec_for(channel).address_kind or 0, "")
        return choices.wants(type, channel, self.own) and not choices.is_off(
            type, channel, self._by_digest[digest]
        )

    def in_effect(self) -> list[Effective]:
        """Return each type's value, on each channel that it can use or the person has set."""
        in_use = NotificationType.objects.values("template_version")
        templates = Template.objects.filter(locale=DEFAULT_LOCALE, template_version__in=in_use)
        written = set(templates.values_list("template_version", "channel"))
        chosen = {choice[:2] for choice in self.own}
        return [
            Effective(type, channel, self.gets(type, channel))
            for type in NotificationType.objects.order_by("key")
            for channel in Channel
            if channel in type.channels
            or (type.key, channel) in chosen
            or (type.template_version_id, channel) in written
        ]


def of_addresses(digests: Iterable[str]) -> defaultdict[str, list[Choice]]:
    found = defaultdict[str, list[Choice]](list)
    rows = HashedPreference.objects.filter(digest__in=digests)
    for digest, *choice in rows.values_list("digest", "type_key", "channel", "enabled"):
        found[digest].append(Choice._make(choice))
    return found


@transaction.atomic
def choose(
    recipient: Recipient,
    choice: Choice,
    *,
    source: str,
    evidence: Mapping[str, Any] | None = None,
    type_id: int | None = None,
) -> None:
    """Store a person's choice. `type_id` is that of the message that led to it, if any did."""
    # One change at a time per person, so that the history's order is the real one.
    locking.lock(recipient)
    if choice.name != EVERY_TYPE:
        categories.check_can_be_stopped(choice.name, field="type")
    same = recipient.preferences.filter(type_key=choice.name, channel=choice.channel)
    if not (choice.enabled or same.filter(enabled=False).exists()):
        named = NotificationType.objects.filter(key=choice.name).values_list("pk", flat=True)
        journal.add(Metric.OPT_OUTS, choice.channel, type=type_id or named.first())
    _set([(recipient.pk, choice.name, choice.channel)], choice.enabled, source, evidence)


def switch_off(opt_outs: Iterable[tuple[int, str, int]], *, source: str) -> None:
    """Opt out people whom the transaction has locked. Each row is an id, a name and a channel."""
    if rows := sorted(set(opt_outs)):
        _set(rows, False, source)


@transaction.atomic
def choose_for_addresses(
    rows: Iterable[tuple[str, str, int]], enabled: bool, *, source: str, known: Iterable[str] = ()
) -> int:
    """Store choices for addresses alone, and return for how many addresses that changed something.

    Each row is an address's hash, a name and a channel. `known` may give the addresses in clear,
    so that the feed can name their users, and those users' histories show the change.
    """
    if changed := _set_hashed(rows, enabled):
        in_clear = {hashes.of_address(address): address.strip().lower() for address in known}
        told = [(in_clear.get(row[0]), *row) for row in changed]
        source = f"{source[:180]}, for their address"
        SQL.run(
            "tell_of_addresses", rows=_json(told), enabled=enabled, cause=UNSUBSCRIBE, source=source
        )
    return len({digest for digest, _, _ in changed})


def extend(gained: Sequence[hashes.Gained]) -> None:
    """Make people's opt-outs, with their exceptions, hold for these new addresses of theirs."""
    made = dict(SQL.rows("with_opt_outs", recipients=sorted({each.recipient for each in gained})))
    brought = defaultdict[str, list[list[Choice]]](list)
    for recipient, kind, digest in gained:
        own = [c for c in map(Choice._make, made.get(recipient, ())) if concerns(c.channel, kind)]
        if not all(choice.enabled for choice in own):
            brought[digest].append(own)
    if not brought:
        return
    before = of_addresses(brought)
    category_of = dict(NotificationType.objects.values_list("key", "category"))
    offs, ons = [], []
    for digest, of_each in brought.items():
        for name, channel, enabled in chain.from_iterable(of_each):
            scope = NotificationType(key=name, category=category_of.get(name, ""))
            if not enabled:
                offs.append((digest, name, channel))
            # An exception must not lift what somebody else has switched off for this address.
            elif not any(choices.is_off(scope, channel, c) for c in [before[digest], *of_each]):
                ons.append((digest, name, channel))
    _set_hashed(offs, False)
    _set_hashed(ons, True)


def switch_off_for_unknown_ids(opt_outs: Iterable[tuple[str, str, int]]) -> None:
    """Keep opt-outs until a user has their id. Each row is a user id, a name and a channel."""
    _set_hashed(((hashes.of_user_id(row[0]), *row[1:]) for row in opt_outs), False)


@transaction.atomic
def unsubscribe_address(
    address: str,
    channel: int,
    name: str = categories.MARKETING,
    *,
    source: str,
    at: datetime | None = None,
) -> bool:
    """Opt an address out, and return whether that is news.

    `at` is when its owner asked, if the provider says.
    """
    digest = hashes.of_address(address)
    is_new = choose_for_addresses([(digest, name, channel)], False, source=source, known=[address])
    if at:
        # A resubscribe is judged by the provider's clock too, since either report may come late.
        asked_at = Least(Value(at), Now())
        row = HashedPreference.objects.filter(digest=digest, type_key=name, channel=channel)
        row.update(changed_at=asked_at if is_new else Greatest("changed_at", asked_at))
    return bool(is_new)


def resubscribe_address(
    address: str, channel: int, *, source: str, at: datetime | None = None
) -> bool:
    """Lift an address's own opt-out of marketing, unless that came after `at`.

    Return False if there was none to lift.
    """
    opt_in = (hashes.of_address(address), categories.MARKETING, channel)
    row = HashedPreference.objects.filter(digest=opt_in[0], type_key=opt_in[1], channel=channel)
    if not row.filter(enabled=False, changed_at__lte=at or Now()).exists():
        return False
    return bool(choose_for_addresses([opt_in], True, source=source, known=[address]))


def concerns(channel: int, address_kind: int) -> bool:
    """Return whether a choice for this channel, or for all, says anything about such an address."""
    return channel == EVERY_CHANNEL or channels.spec_for(channel).address_kind == address_kind


def _set(
    rows: list[tuple[int, str, int]],
    enabled: bool,
    source: str,
    evidence: Mapping[str, Any] | None = None,
) -> None:
    addresses = hashes.own_addresses(recipient for recipient, _, _ in rows)
    hashed = {
        row: [
            (digest, *row[1:])
            for kind, digest in addresses[row[0]].items()
            if concerns(row[2], kind)
        ]
        for row in rows
    }
    changed = set(_set_hashed((each for own in hashed.values() for each in own), enabled))
    SQL.run(
        "set",
        rows=_json([(*row, not changed.isdisjoint(hashed[row])) for row in rows]),
        enabled=enabled,
        source=source[:200],
        evidence=json.dumps(evidence) if evidence else None,
    )


def _set_hashed(rows: Iterable[tuple[str, str, int]], enabled: bool) -> list[tuple[Any, ...]]:
    # Sorted, so that two imports cannot deadlock.
    given = sorted(set(rows))
    return SQL.rows("set_hashed", rows=_json(given), enabled=enabled) if given else []


def _json(rows: object) -> str:
    return orjson.dumps(rows).decode()
