"""Finds people by anything that a ticket may quote. Every look-up is an index probe."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import phonenumbers

from notifier import channels
from notifier.codes import AddressState
from notifier.delivery_keys import read_public_id
from notifier.models import Notification, ProviderMessage, Recipient
from notifier.people import recipients
from notifier.sql import Statements
from notifier.validation import values

SQL = Statements(__file__)

LIMIT = 25

# As a ticket quotes it: perhaps after a label, and before an extension or punctuation.
_PHONE = re.compile(
    r"(?:[^\W\d]+[\s:.#]+){0,3}[\"'“<]?"
    r"(?P<number>[\d+(][\d\s+()./\u2010-\u2015\u2212-]{5,29})"
    r"(?:,? ?(?:x|ext\.?) ?\d+|\([^\W\d]+\))?\W*",
    re.IGNORECASE,
)
_MAILBOX = re.compile(r"""[^\s<>:;,"“”()\[\]]+@[\w.-]*\w""")


class Hit(NamedTuple):
    recipient: Recipient
    found_by: str
    notification: int | None


def find(typed: str) -> list[Hit]:
    """Find the people whom a typed text may mean, with at most one hit for each."""
    text = _visible(typed)
    if not text or len(text) > values.MAX_TOKEN_LENGTH:
        return []
    clues: dict[int, tuple[str, int | None]] = {}
    for recipient, found_by, notification in _clues(text):
        clues.setdefault(recipient, (found_by, notification))
    people = Recipient.objects.in_bulk(clues)
    return [Hit(people[pk], *clue) for pk, clue in clues.items() if pk in people][:LIMIT]


def spellings(text: str) -> set[str]:
    """Return the stored addresses, in lower case, that a typed mailbox or number may mean."""
    text = _visible(text)[: values.MAX_TOKEN_LENGTH]
    if found := _MAILBOX.findall(text):
        mailbox = found[-1]
        with suppress(ValueError):
            mailbox = values.email(mailbox)
        return {mailbox.lower()}
    phone = _PHONE.fullmatch(unicodedata.normalize("NFKC", text))
    return _numbers(phone["number"].replace("(0)", "")) if phone else set()


def _visible(typed: str) -> str:
    """Strip the invisible characters that pasted text brings with it."""
    return "".join(c for c in typed if unicodedata.category(c) not in ("Cc", "Cf", "Cs")).strip()


def _numbers(text: str) -> set[str]:
    digits = phonenumbers.normalize_digits_only(text)
    numbers = {f"+{digits}"}
    readings: list[tuple[str, str | None]] = [(f"+{digits}", None)]
    if "+" not in text:
        # It is written as it is dialled at home, and home may be any country.
        for code, regions in phonenumbers.COUNTRY_CODE_TO_REGION_CODE.items():
            numbers |= {f"+{code}{digits}", f"+{code}{digits.removeprefix('0')}"}
            readings.append((digits, regions[0]))
    for number, region in readings:
        with suppress(phonenumbers.NumberParseException):
            parsed = phonenumbers.parse(number, region)
            numbers.add(phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164))
    return numbers | set(map(values.current_number, numbers))


def _clues(text: str) -> Iterator[tuple[int, str, int | None]]:
    if named := read_public_id(text.lower()):
        yield named[1], "Notification id", named[0]
    for pk in Recipient.objects.filter(user_id=text).values_list("pk", flat=True):
        yield pk, "User id", None
    if wanted := spellings(text):
        for pk, kind, state in SQL.rows("owners", spellings=sorted(wanted), limit=LIMIT):
            noun = channels.default_for(kind).address_noun
            label = {AddressState.ACTIVE: "Their", AddressState.ONE_OFF: "A one-off"}
            yield pk, f"{label.get(state, 'A former')} {noun}", None
    devices = recipients.devices().filter(value__in={text, values.device_token(text, "apns")})
    for pk in devices.values_list("recipient", flat=True):
        yield pk, "Device token", None
    # In the index's own order, since one key may have been used for millions of people.
    keyed = Notification.objects.filter(idempotency_key=text).order_by("recipient_id")
    for pk, notification in keyed.values_list("recipient", "pk")[:LIMIT]:
        yield pk, "Idempotency key", notification
    bare = text.strip("<>")
    messages = ProviderMessage.objects.filter(message_id__in=[bare or text, f"<{bare}>"])
    for pk, notification in messages.order_by("message_id").values_list(
        "recipient_id", "notification_id"
    )[:LIMIT]:
        yield pk, "Provider's message id", notification
