"""Puts claimed messages into their inboxes, in place of a provider's call.

It runs in the claim's transaction. A delivery's key forbids a second delivery, so an item exists
exactly once, whichever worker dies.
"""

from collections.abc import Collection, Sequence
from functools import cache
from hashlib import blake2b

import orjson

from notifier.channels import inbox
from notifier.channels.content import Content
from notifier.codes import NotificationKind
from notifier.deliveries import writes
from notifier.inbox import changes
from notifier.models import Notification, Template
from notifier.sending.work import Attempt
from notifier.sql import Statements
from notifier.templating import template_versions

SQL = Statements(__file__)

_PARTS = [part.name for part in inbox.SPEC.parts]


def write(attempts: Sequence[Attempt]) -> None:
    """Write an item for each of one day's attempts, and record them as delivered."""
    if not attempts:
        return
    # Only for this batch, since a layout may change.
    divide, digest_of = cache(_divide), cache(_digest)
    texts, digests, own_parts = set(), [], []
    for attempt in attempts:
        common, own = divide(attempt.target.notification, attempt.template)
        digest = None
        if text := _as_json(attempt.content, common):
            digest = digest_of(text)
            texts.add((attempt.key.notification, digest, text))
        digests.append(digest)
        own_parts.append(_as_json(attempt.content, own))
    SQL.run(
        "write",
        day=attempts[0].key.day,
        recipients=[attempt.key.recipient for attempt in attempts],
        notifications=[attempt.key.notification for attempt in attempts],
        types=[attempt.target.notification.type_id for attempt in attempts],
        digests=orjson.dumps(digests).decode(),
        own_parts=orjson.dumps(own_parts).decode(),
        texts=orjson.dumps(list(texts)).decode(),
    )
    writes.deliver_to_inbox([attempt.key for attempt in attempts])
    changes.announce(attempt.key.recipient for attempt in attempts)


def _divide(notification: Notification, template_id: int) -> tuple[list[str], list[str]]:
    """Split a template's parts into those its audience shares, and those erased with a person."""
    if notification.kind != NotificationKind.AUDIENCE:
        return [], _PARTS
    row = Template.objects.get(pk=template_id)
    template = template_versions.with_layouts(inbox.SPEC.channel, row.parts, row.pk, row.locale)
    common = template.parts_for_everyone(notification.variable_names)
    return sorted(common), [name for name in _PARTS if name not in common]


def _as_json(content: Content, names: Collection[str]) -> str | None:
    parts = {name: value for name in names if (value := getattr(content, name))}
    return orjson.dumps(parts).decode() if parts else None


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
