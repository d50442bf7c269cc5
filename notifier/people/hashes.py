"""The hashes under which opt-outs and blocks hold for an address, and outlive an erasure."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from notifier.sql import Statements

SQL = Statements(__file__)


class Gained(NamedTuple):
    """A mailbox or a number that a person did not have until now."""

    recipient: int
    kind: int
    digest: str


def of_address(address: str) -> str:
    return hashlib.sha256(address.strip().lower().encode()).hexdigest()


def of_user_id(user_id: str) -> str:
    # Some callers' ids are mailboxes, and the two must not share a hash.
    return hashlib.sha256(f"user {user_id}".encode()).hexdigest()


def own_addresses(recipients: Iterable[int]) -> defaultdict[int, dict[int, str]]:
    """Return the hashes of each person's mailbox and number, by their kind."""
    found = defaultdict[int, dict[int, str]](dict)
    for recipient, kind, digest in SQL.rows("own_addresses", recipients=sorted(set(recipients))):
        found[recipient][kind] = digest
    return found
