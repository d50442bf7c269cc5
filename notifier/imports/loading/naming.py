"""Finds the people whom rows name, by user id or by mailbox."""

from collections.abc import Sequence

import orjson

from notifier.imports.loading import ids
from notifier.sql import Statements

SQL = Statements(__file__)


def recipients(names: Sequence[tuple[str, str]]) -> list[list[int]]:
    """Return the recipients for each pair of a field, `userId` or `email`, and its value.

    A mailbox names everyone who has it now.
    """
    user_ids = [value for field, value in names if field == "userId"]
    by_id = iter(ids.find(user_ids) if user_ids else ())
    mailboxes = [value for field, value in names if field == "email"]
    by_mailbox = iter(
        SQL.column("owners", mailboxes=orjson.dumps(mailboxes).decode()) if mailboxes else ()
    )
    return [
        next(by_mailbox) if field == "email" else [key] if (key := next(by_id)) else []
        for field, _ in names
    ]
