"""Writes an email's bytes. Python's `email` package takes a millisecond for each, and folds a
long unsubscribe URL into encoded words that no mail client follows."""

import base64
import binascii
import re
import time
from email.header import Header
from email.utils import formataddr, formatdate, getaddresses
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from notifier.channels.content import Content
from notifier.delivery_keys import DeliveryKey
from notifier.providers.base import Attachment, Message
from notifier.providers.options import Options

_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)[\w.+-]{1,127}/[\w.+-]{1,127}", re.ASCII)
PARAMETER = re.compile(r'; *([A-Za-z0-9_.-]+)=([A-Za-z0-9!#$&^_.+-]+|"[ !#-\[\]-~]*")')
CONTENT_ID = re.compile(r"[A-Za-z0-9._@+-]+")
# Encoded, a longer name could pass the 998 bytes that a line may have.
_LONGEST_NAME = 120
# Each line of base64 holds 57 bytes.
_PIECE_BYTES = 57 * 4096


class Mailbox(NamedTuple):
    header: str
    address: str
    name: str = ""

    @classmethod
    def read(cls, options: Options, name: str) -> "Mailbox":
        try:
            return mailbox(options.text(name))
        except ValueError:
            options.refuse(name, "must be a mailbox, such as Example <hello@example.com>")


@lru_cache(maxsize=256)
def mailbox(text: str) -> Mailbox:
    """Parse one mailbox, with or without a name, or raise ValueError."""
    (name, address), *others = getaddresses([one_line(text)]) or [("", "")]
    if others or not re.fullmatch(r"[!-~]{1,64}@[!-~]{1,255}", address):
        raise ValueError(f"{text!r} is not one mailbox")
    name = name[:_LONGEST_NAME]
    if name.isascii():
        return Mailbox(formataddr((name, address)), address, name)
    # An encoded word may have 75 characters, and `formataddr` never splits one.
    words = Header(name, "utf-8", header_name="Reply-To").encode(maxlinelen=76, linesep="\r\n")
    return Mailbox(f"{words} <{address}>", address, name)


def senders(content: Content, account: Mailbox) -> tuple[Mailbox, Mailbox | None]:
    """Return whom a mail is from, and where replies go. It raises ValueError as `mailbox` does."""
    return (
        mailbox(content.sender) if content.sender else account,
        mailbox(content.reply_to) if content.reply_to else None,
    )


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]+", " ", text).strip()


def media_type(attachment: Attachment) -> str:
    """Return an attachment's type without parameters.

    Mail's container types may not go as base64.
    """
    given = attachment.content_type.partition(";")[0].strip().lower()
    return given if _MEDIA_TYPE.fullmatch(given) else "application/octet-stream"


def content_type(attachment: Attachment) -> str:
    """Return an attachment's type with its parameters, such as a calendar's `method`."""
    parameters = PARAMETER.findall(attachment.content_type)
    return media_type(attachment) + "".join(f"; {name}={value}" for name, value in parameters)


def content_id(attachment: Attachment, html: str) -> str:
    """Return the id by which the HTML shows an attachment: its own, or else its file's name."""
    if html and attachment.content_id:
        return attachment.content_id
    name = attachment.filename
    return name if CONTENT_ID.fullmatch(name) and f"cid:{name}" in html else ""


def message_id(message: Message, sender: Mailbox) -> str:
    """Return a Message-ID that is the same for every attempt, so that a mailbox can tell a copy."""
    return message_id_of(message.key, sender.address)


@lru_cache(maxsize=256)
def message_id_of(key: DeliveryKey, sender: str) -> str:
    return f"<{key.reference(0)}@{sender.rpartition('@')[2]}>"


def list_headers(message: Message) -> dict[str, str]:
    """Return the headers for one-click unsubscribing, as in RFC 8058."""
    if not message.unsubscribe_url:
        return {}
    return {
        "List-Unsubscribe": f"<{message.unsubscribe_url}>",
        "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
    }


def compose(message: Message, account: Mailbox) -> bytes:
    """Return the bytes of a mail, in which every line ends in CRLF."""
    content = message.content
    sender, reply_to = senders(content, account)
    headers = {
        "From": sender.header,
        "To": message.address,
        "Subject": _subject(content.subject),
        "Date": _date(int(time.time())),
        "Message-ID": message_id(message, account),
        "Auto-Submitted": "auto-generated",
        **list_headers(message),
        "MIME-Version": "1.0",
    }
    if reply_to:
        headers["Reply-To"] = reply_to.header
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    body = _part("plain", content.text)
    files = [(file, content_id(file, content.html)) for file in message.attachments]
    if content.html:
        html = _part("html", content.html)
        if inline := [_attached(file, id) for file, id in files if id]:
            html = _multipart("related", [html, *inline], '; type="text/html"')
        body = _multipart("alternative", [body, html])
    if attached := [_attached(file) for file, id in files if not id]:
        body = _multipart("mixed", [body, *attached])
    return head.encode() + body


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)


@lru_cache(maxsize=64)
def _subject(text: str) -> str:
    plain = text.isascii() and text.isprintable() and "=?" not in text and len(text) < 900
    return text if plain else Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")


def _multipart(subtype: str, parts: list[bytes], parameters: str = "") -> bytes:
    # Neither quoted-printable nor base64 produces "=_", so no part can contain the boundary.
    line = f"\r\n--=_{subtype}".encode()
    head = f'Content-Type: multipart/{subtype}; boundary="=_{subtype}"{parameters}\r\n'.encode()
    return b"".join([head, *(p for part in parts for p in (line, b"\r\n", part)), line, b"--\r\n"])


def _part(subtype: str, text: str) -> bytes:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = (
        f"Content-Type: text/{subtype}; charset=utf-8\r\n"
        "Content-Transfer-Encoding: quoted-printable\r\n\r\n"
    )
    lines = [_usual_line(line) if len(line) < 2000 else _encoded(line) for line in text.split("\n")]
    return head.encode() + b"\r\n".join(lines)


def _encoded(line: str) -> bytes:
    return binascii.b2a_qp(line.encode(), istext=True).replace(b"\n", b"\r\n")


# Encoding is slow, and most lines of a campaign are the same for everyone.
_usual_line = lru_cache(maxsize=2048)(_encoded)


def _attached(attachment: Attachment, id: str = "") -> bytes:
    disposition = (
        f"Content-ID: <{id}>\r\nContent-Disposition: inline"
        if id
        else "Content-Disposition: attachment"
    )
    return (
        f"Content-Type: {content_type(attachment)}\r\n"
        f"{disposition};\r\n {_filename(one_line(attachment.filename))}\r\n"
        "Content-Transfer-Encoding: base64\r\n\r\n"
    ).encode() + b"".join(
        # A piece at a time, since encoding holds several copies of it.
        base64.encodebytes(attachment.content[at : at + _PIECE_BYTES]).replace(b"\n", b"\r\n")
        for at in range(0, len(attachment.content), _PIECE_BYTES)
    )


def _filename(name: str) -> str:
    if re.fullmatch(r"[\w .()+-]{0,255}", name, re.ASCII):
        return f'filename="{name}"'
    # RFC 2231, in numbered pieces that keep each line short.
    pieces = [quote(name[start : start + 60], safe="") for start in range(0, len(name), 60)]
    pieces[0] = f"utf-8''{pieces[0]}"
    if len(pieces) == 1:
        return f"filename*={pieces[0]}"
    return ";\r\n ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))
