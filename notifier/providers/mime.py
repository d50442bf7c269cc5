"""Writes an email's bytes. Python's `email` package takes a millisecond for each, and folds a
long unsubscribe URL into encoded words that no mail client follows."""

import binascii
import re
import time
from email.header import Header
from email.utils import formataddr, formatdate, parseaddr
from functools import lru_cache
from typing import NamedTuple, Self

from notifier.delivery_keys import DeliveryKey
from notifier.providers.base import Message
from notifier.providers.options import Options

# Quoted-printable never produces "=_", so no text can contain the boundary.
_BOUNDARY = "=_alternative"


class Mailbox(NamedTuple):
    header: str
    address: str

    @classmethod
    def read(cls, options: Options, name: str) -> Self:
        display_name, address = parseaddr(options.text(name))
        if not re.fullmatch(r"[!-~]+@[!-~]+", address):
            options.refuse(name, "must be a mailbox, such as Example <hello@example.com>")
        return cls(formataddr((display_name, address)), address)


def message_id(message: Message, sender: Mailbox) -> str:
    """The same for every attempt, so that a mailbox can tell a copy."""
    return _message_id(message.key, sender.address)


@lru_cache(maxsize=256)
def _message_id(key: DeliveryKey, sender: str) -> str:
    return f"<{key.reference(0)}@{sender.rpartition('@')[2]}>"


def list_headers(message: Message) -> dict[str, str]:
    """One-click unsubscribing, as in RFC 8058."""
    if not message.unsubscribe_url:
        return {}
    return {
        "List-Unsubscribe": f"<{message.unsubscribe_url}>",
        "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
    }


def compose(message: Message, sender: Mailbox) -> bytes:
    """Every line end in it is CRLF."""
    headers = {
        "From": sender.header,
        "To": message.address,
        "Subject": _subject(message.content.subject),
        "Date": _date(int(time.time())),
        "Message-ID": message_id(message, sender),
        "Auto-Submitted": "auto-generated",
        **list_headers(message),
        "MIME-Version": "1.0",
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return head.encode() + _body(message.content.text, message.content.html)


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)


@lru_cache(maxsize=64)
def _subject(text: str) -> str:
    plain = text.isascii() and text.isprintable() and "=?" not in text and len(text) < 900
    return text if plain else Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")


def _body(text: str, html: str) -> bytes:
    if not html:
        return _part("plain", text)
    line = f"\r\n--{_BOUNDARY}".encode()
    head = f'Content-Type: multipart/alternative; boundary="{_BOUNDARY}"\r\n'.encode()
    parts = (line + b"\r\n" + part for part in (_part("plain", text), _part("html", html)))
    return head + b"".join(parts) + line + b"--\r\n"


@lru_cache(maxsize=16)
def _part(subtype: str, text: str) -> bytes:
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    encoded = binascii.b2a_qp(lines.encode(), istext=True)
    return (
        f"Content-Type: text/{subtype}; charset=utf-8\r\n"
        "Content-Transfer-Encoding: quoted-printable\r\n\r\n"
    ).encode() + encoded.replace(b"\n", b"\r\n")
