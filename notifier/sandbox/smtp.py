"""Stands in for an SMTP server."""

import asyncio
import hashlib
from email import message_from_bytes
from email.header import decode_header, make_header
from email.message import Message
from typing import Any

from aiosmtpd.smtp import SMTP, Envelope, Session

from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault

_REFUSALS = {
    Fault.ERROR: "451 4.3.0 Try again later",
    Fault.UNAVAILABLE: "451 4.3.2 Not accepting mail now",
    Fault.THROTTLE: "454 4.7.0 Throttling failure: maximum sending rate exceeded",
    Fault.UNAUTHORIZED: "530 5.7.0 Authentication required",
}


class Smtp(StandIn):
    """The SMTP stand-in.

    A mailbox that starts with `dead` does not exist; `invalid` and `declined` are refused.
    """

    name = "smtp"
    channel = "email"

    def protocol(self) -> SMTP:
        return SMTP(_Conversation(self), hostname="sandbox")


class _Conversation:
    def __init__(self, standin: Smtp) -> None:
        self._standin = standin
        self._fault = Fault.NONE
        self._carried = 0

    async def handle_MAIL(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, _: Any
    ) -> str:
        if 0 < self._standin.switches.hang_up_after <= self._carried:
            return _hang_up(server)
        self._fault = self._standin.begin_call()
        if self._fault is Fault.HANG:
            await self._standin.hang()
            return _hang_up(server)
        if self._fault in _REFUSALS:
            return _REFUSALS[self._fault]
        if not self._standin.within_limit():
            return _REFUSALS[Fault.THROTTLE]
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, _: Any
    ) -> str:
        if address.startswith("dead"):
            return "550 5.1.1 No such mailbox"
        if address.startswith("invalid"):
            return "550 5.2.1 The mailbox takes no mail"
        if self._fault is Fault.DECLINE or address.startswith("declined"):
            return f"554 5.7.1 <{address}>: Relay access denied"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        mail = _read(envelope.original_content or b"")
        route = {"helo": session.host_name, "from": envelope.mail_from}
        for address in envelope.rcpt_tos:
            self._standin.take(address, **mail, envelope=route)
        self._carried += 1
        if self._fault is Fault.TAKE_AND_HANG:
            await self._standin.hang()
        # SMTP has no answer that leaves the outcome open, so each of these ends in silence.
        if self._fault.startswith("take_and_"):
            return _hang_up(server)
        await asyncio.sleep(self._standin.switches.latency)
        return "250 OK"


def _hang_up(server: SMTP) -> str:
    if server.transport:
        server.transport.close()
    return "421 Closing"


def _read(raw: bytes) -> dict[str, Any]:
    mail = message_from_bytes(raw)
    bodies, attachments = {}, []
    for part in mail.walk():
        if not isinstance(payload := part.get_payload(decode=True), bytes):
            continue
        if part.get_content_disposition() in ("attachment", "inline"):
            attachments.append(_describe(part, payload))
        else:
            text = payload.decode(part.get_content_charset("utf-8"), errors="replace")
            bodies[part.get_content_type()] = text.replace("\r\n", "\n").removesuffix("\n")
    return {
        "id": mail.get("Message-ID"),
        "sender": _header(mail, "From"),
        "replyTo": _header(mail, "Reply-To"),
        "subject": _header(mail, "Subject"),
        "body": bodies.get("text/plain", ""),
        "html": bodies.get("text/html", ""),
        "attachments": attachments,
        "headers": {name: str(value) for name, value in mail.items()},
    }


def _header(mail: Message, name: str) -> str:
    return str(make_header(decode_header(mail.get(name, ""))))


def _describe(attachment: Message, content: bytes) -> dict[str, Any]:
    """Describe an attachment without its content, since messages are held in memory."""
    return {
        "filename": attachment.get_filename(""),
        "contentType": attachment.get_content_type(),
        **({"contentId": cid.strip("<>")} if (cid := attachment["Content-ID"]) else {}),
        "size": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
    }
