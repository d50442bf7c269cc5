"""Each mailbox's unsubscribes. They hold under any user id, and after an erasure."""

from collections.abc import Iterable, Sequence

import orjson

from notifier.codes import Channel
from notifier.models import Preference, Recipient, Unsubscribe
from notifier.sql import Statements

SQL = Statements(__file__)

CHANNEL = Channel.EMAIL


def note(choices: Sequence[tuple[int, str]]) -> None:
    """Unsubscribe these people's mailboxes. Each choice is a recipient and a type's key."""
    digests = _mailboxes([recipient for recipient, _ in choices])
    note_mailboxes((digests[person], key) for person, key in choices if person in digests)


def note_mailboxes(choices: Iterable[tuple[str, str]]) -> None:
    """Unsubscribe mailboxes. Each choice is a mailbox's hash and a type's key."""
    if rows := sorted(set(choices)):
        SQL.run("note", rows=orjson.dumps(rows).decode())


def lift(recipient: Recipient, type_key: str) -> bool:
    """Let a type go to this person's mailbox again, and return True if it could not before."""
    if not (mailbox := mailbox_of(recipient)):
        return False
    rows = Unsubscribe.objects.filter(digest=mailbox)
    if type_key == Preference.EVERY_TYPE:
        return bool(rows.delete()[0])
    by_key = of_mailbox(mailbox)
    if Preference.EVERY_TYPE in by_key:
        rows.update_or_create(digest=mailbox, type_key=type_key, defaults={"holds": False})
    else:
        rows.filter(type_key=type_key).delete()
    return holds(by_key, type_key)


def for_recipient(recipient: Recipient) -> dict[str, bool]:
    """Return the unsubscribes of this person's mailbox by type, for `holds`."""
    mailbox = mailbox_of(recipient)
    return of_mailbox(mailbox) if mailbox else {}


def of_mailbox(digest: str) -> dict[str, bool]:
    return dict(Unsubscribe.objects.filter(digest=digest).values_list("type_key", "holds"))


def mailbox_of(recipient: Recipient) -> str | None:
    return _mailboxes([recipient.pk]).get(recipient.pk)


def holds(rows: dict[str, bool], type_key: str) -> bool:
    return rows.get(type_key, rows.get(Preference.EVERY_TYPE, False))


def _mailboxes(recipients: list[int]) -> dict[int, str]:
    return dict(SQL.rows("mailboxes", recipients=recipients)) if recipients else {}
