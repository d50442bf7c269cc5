"""The people whom a staging deployment may reach. The settings import this before Django starts."""

import re
from typing import NamedTuple, Self


class AllowedRecipients(NamedTuple):
    # Addresses, `@domains` and user ids, as they were given.
    names: frozenset[str]
    # The same, spelled as mailboxes and numbers are compared.
    addresses: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        names = frozenset(filter(None, map(str.strip, re.split(r"[,\n]", text))))
        numbers = {re.sub(r"[ ().-]", "", name) for name in names if name.startswith("+")}
        return cls(names, frozenset(numbers | {name.lower() for name in names if "@" in name}))

    def allows(self, address: str, user_id: str | None) -> bool:
        """Return whether an address may be sent to.

        Pass no user id with a one-off address: it may be anyone's.
        """
        mailbox = address.lower()
        domain = mailbox[mailbox.rindex("@") :] if "@" in mailbox else None
        return not (
            self.names.isdisjoint([address, user_id])
            and self.addresses.isdisjoint([mailbox, domain])
        )
