"""Puts claimed messages into their inboxes, in place of a provider's call.

It runs in the claim's transaction. A delivery's key forbids a second delivery, so an item exists
exactly once, whichever worker dies.
"""

from collections.abc import Container, Mapping, Sequence
from hashlib import blake2b
from typing import Any

import orjson

from notifier.channels import inbox
from notifier.channels.content import Content
from notifier.models import Notification, Template
from notifier.sending.work import Attempt
from notifier.sql import Statements
from notifier.wording import wordings

SQL = Statements(__file__)

_PARTS = [part.name for part in inbox.SPEC.parts]


class _SharedTexts:
    """The parts that an audience has in common. Nothing in them is about one person."""

    def __init__(self) -> None:
        self._names: dict[tuple[int, int], frozenset[str]] = {}
        self._digests: dict[tuple[int, str], int] = {}

    def split(self, attempt: Attempt) -> tuple[int | None, str | None]:
        """The digest of the text that it shares, and the parts that are its own."""
        notification = attempt.target.notification
        if notification.recipient_id:
            return None, _as_json(_parts(attempt.content), _PARTS)
        key = notification.pk, attempt.template
        if key not in self._names:
            self._names[key] = _common_parts(notification, attempt.template)
        parts, common = _parts(attempt.content), self._names[key]
        shared = _as_json(parts, common)
        digest = self._digest(notification.pk, shared) if shared else None
        return digest, _as_json(parts, parts.keys() - common)

    def _digest(self, notification: int, text: str) -> int:
        if (notification, text) not in self._digests:
            digest = int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
            self._digests[notification, text] = digest
        return self._digests[notification, text]

    def as_json(self) -> str:
        rows = [(pk, digest, text) for (pk, text), digest in self._digests.items()]
        return orjson.dumps(rows).decode()


def file(attempts: Sequence[Attempt]) -> None:
    """Writes an item for each of one day's attempts, and records them as delivered."""
    if not attempts:
        return
    texts = _SharedTexts()
    digests, own_parts = zip(*map(texts.split, attempts), strict=True)
    key = attempts[0].key
    SQL.run(
        "file",
        day=key.day,
        address=key.address,
        recipients=[attempt.key.recipient for attempt in attempts],
        notifications=[attempt.key.notification for attempt in attempts],
        types=[attempt.target.notification.type_id for attempt in attempts],
        digests=orjson.dumps(digests).decode(),
        own_parts=orjson.dumps(own_parts).decode(),
        texts=texts.as_json(),
    )


def _common_parts(notification: Notification, template_id: int) -> frozenset[str]:
    row = Template.objects.get(pk=template_id)
    template = wordings.with_layouts(inbox.SPEC.channel, row.parts, row.pk, row.locale)
    return template.parts_for_everyone(notification.fact_names)


def _parts(content: Content) -> dict[str, Any]:
    return {name: value for name in _PARTS if (value := getattr(content, name))}


def _as_json(parts: Mapping[str, Any], names: Container[str]) -> str | None:
    chosen = {name: value for name, value in parts.items() if name in names}
    return orjson.dumps(chosen).decode() if chosen else None
