"""A type's limits for each address, prefix and country, which intake counts exactly.

A limit's period starts with the first request that it counts.
"""

from collections import Counter
from collections.abc import Container, Mapping
from math import ceil
from typing import Any, NamedTuple

import orjson
from django.utils.crypto import salted_hmac

from notifier import channels
from notifier.codes import AddressKind
from notifier.errors import LimitReached
from notifier.notifications.data_check import Person
from notifier.notifications.plans import Plan
from notifier.sql import Statements
from notifier.validation.countries import country_of

SQL = Statements(__file__)


class Destination(NamedTuple):
    address: str
    kind: int
    # It is the person's own number, and they have proved that.
    is_verified: bool


class Use(NamedTuple):
    """One limit, as it applies to one address, prefix or country."""

    key: str
    limit: Mapping[str, Any]
    destination: Destination


def prefix_of(number: str) -> str:
    return number[:-3]


def uses(plan: Plan, person: Person | None) -> list[Use]:
    """Return the limits that one request counts against."""
    return [
        Use(_key(plan.type.pk, limit, subject), limit, destination)
        for destination in _destinations(plan, person)
        for limit in plan.type.limits
        if (subject := _subject(limit, destination))
    ]


class Counters:
    """Limit counters, locked until the transaction ends so that racing requests take turns."""

    def __init__(self, wanted: Mapping[int, list[Use]]) -> None:
        """Lock the counters. `wanted` has each request's limits, by its place in the batch."""
        self._wanted = wanted
        self._keys = {place: {use.key for use in own} for place, own in wanted.items()}
        self._taken: list[int] = []
        every_use = [use for own in wanted.values() for use in own]
        ahead = Counter(key for keys in self._keys.values() for key in keys)
        rows = sorted({(use.key, use.limit["perSeconds"], ahead[use.key]) for use in every_use})
        held = SQL.rows("hold", rows=orjson.dumps(rows).decode()) if rows else []
        self._stored = {key: used for key, used, _ in held}
        self._used = {key: used - ahead[key] for key, used, _ in held}
        self._seconds_left = {key: seconds for key, _, seconds in held}
        self.has_room = all(self._stored[use.key] <= use.limit["count"] for use in every_use)

    def take(self, place: int) -> Use | None:
        """Count one request against all of its limits, or return the one that it must wait for."""
        if full := [
            use for use in self._wanted[place] if self._used[use.key] >= use.limit["count"]
        ]:
            return max(full, key=lambda use: self._seconds_left[use.key])
        for key in self._keys[place]:
            self._used[key] += 1
        self._taken.append(place)
        return None

    def refusal(self, full: Use) -> LimitReached:
        seconds = max(1, ceil(self._seconds_left[full.key]))
        return LimitReached(
            f"This type allows {full.limit['count']:,} for {_describe(full)} in "
            f"{full.limit['perSeconds']:,} s. Try again in {seconds:,} s.",
            retry_after=seconds,
        )

    def save(self, stored: Container[int]) -> None:
        """Keep the counts of the requests that have been stored, and of no others."""
        for key in (
            key for place in self._taken if place not in stored for key in self._keys[place]
        ):
            self._used[key] -= 1
        if self._used != self._stored:
            SQL.run("save", rows=orjson.dumps(list(self._used.items())).decode())


def remove_lapsed_counters() -> None:
    while SQL.run("remove_lapsed", limit=10_000):
        pass


def _destinations(plan: Plan, person: Person | None) -> set[Destination]:
    found, own = (
        set(),
        {kind: (value, verified) for kind, value, verified in (person and person.addresses) or ()},
    )
    for channel in filter(None, [*plan.channels, plan.fallback]):
        kind, given = channels.spec_for(channel).address_kind or 0, plan.request.address_on(channel)
        stored, is_verified = own.get(kind, ("", False))
        address, is_phone = given or stored, kind == AddressKind.PHONE
        # A fallback to their own mailbox costs nothing, and no stranger chose it.
        if address and (given or is_phone or channel != plan.fallback):
            found.add(Destination(address, kind, is_phone and is_verified and address == stored))
    return found


def _subject(limit: Mapping[str, Any], destination: Destination) -> str | None:
    """Return what a limit counts a destination under, or None if it does not count it."""
    address, kind, is_verified = destination
    is_phone = kind == AddressKind.PHONE
    if "countries" in limit and not (is_phone and country_of(address) in limit["countries"]):
        return None
    if limit["per"] == "address":
        # Strangers who type someone's number into a sign-up form must not use up their codes.
        return f"verified {address}" if is_verified else address.lower()
    if not is_phone or is_verified:
        return None
    return prefix_of(address) if limit["per"] == "prefix" else country_of(address)


def _describe(use: Use) -> str:
    address, kind, _ = use.destination
    if use.limit["per"] == "address":
        return f"one {channels.default_for(kind).address_noun}"
    if use.limit["per"] == "prefix":
        return f"numbers that start with {prefix_of(address)}"
    return f"the country {country_of(address)}"


def _key(type: int, limit: Mapping[str, Any], subject: str) -> str:
    """Return a counter's key.

    The hash is keyed, since every phone number can be tried against a plain one.
    """
    text = f"{type} {limit['per']} {limit['perSeconds']} {subject}"
    return salted_hmac("limit", text, algorithm="sha256").hexdigest()
