"""A type's limits for each address and each country, which intake counts exactly.

A limit's period starts with the first request that it counts.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

import orjson
from django.utils.crypto import salted_hmac

from notifier import channels
from notifier.codes import AddressKind, AddressState
from notifier.errors import LimitReached
from notifier.models import Address
from notifier.sql import Statements
from notifier.validation.countries import country_of

SQL = Statements(__file__)


class Use(NamedTuple):
    """One limit, as it applies to one address or country."""

    key: str
    count_limit: int
    seconds: int
    what: str


def own_addresses(recipients: Collection[int]) -> dict[tuple[int, int], str]:
    """Return people's mailboxes and numbers, by recipient and kind of address."""
    rows = Address.objects.filter(
        recipient__in=recipients, state=AddressState.ACTIVE, kind__in=channels.ONE_PER_PERSON
    )
    return {(pk, kind): v for pk, kind, v in rows.values_list("recipient", "kind", "value")}


def uses(type: int, limits: Sequence[Mapping[str, Any]], addresses: Mapping[int, str]) -> list[Use]:
    """Return the limits that one request counts against, given its address on each channel."""
    return [
        Use(_key(type, limit, subject), limit["count"], limit["perSeconds"], what)
        for limit in limits
        for subject, what in _subjects(limit["per"], addresses)
    ]


class Counters:
    """Limit counters, locked until the transaction ends so that racing requests take turns."""

    def __init__(self, wanted: Collection[Use]) -> None:
        rows = orjson.dumps([(use.key, use.seconds) for use in wanted]).decode()
        held = SQL.rows("hold", rows=rows)
        self._used = {key: used for key, used, _ in held}
        self._seconds_left = {key: seconds for key, _, seconds in held}

    def take(self, wanted: Sequence[Use]) -> None:
        """Count one request against all of its limits, or raise and count it against none."""
        if full := [use for use in wanted if self._used[use.key] >= use.count_limit]:
            last = max(full, key=lambda use: self._seconds_left[use.key])
            seconds = max(1, ceil(self._seconds_left[last.key]))
            raise LimitReached(
                f"This type allows {last.count_limit:,} for {last.what} in {last.seconds:,} s. "
                f"Try again in {seconds:,} s.",
                retry_after=seconds,
            )
        for key in {use.key for use in wanted}:
            self._used[key] += 1

    def save(self) -> None:
        SQL.run("save", rows=orjson.dumps(list(self._used.items())).decode())


def remove_lapsed_counters() -> None:
    while SQL.run("remove_lapsed", limit=10_000):
        pass


def _subjects(per: str, addresses: Mapping[int, str]) -> Iterator[tuple[str, str]]:
    for channel, address in addresses.items():
        if per == "address":
            yield address.lower(), f"one {channels.spec_for(channel).address_noun}"
        elif channels.spec_for(channel).address_kind == AddressKind.PHONE:
            yield country_of(address), f"the country {country_of(address)}"


def _key(type: int, limit: Mapping[str, Any], subject: str) -> str:
    """Return a counter's key.

    The hash is keyed, since every phone number can be tried against a plain one.
    """
    text = f"{type} {limit['per']} {limit['perSeconds']} {subject}"
    return salted_hmac("limit", text, algorithm="sha256").hexdigest()
