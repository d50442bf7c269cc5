"""The HTTP APIs of Amazon SES, Mailgun, Postmark and the others that django-anymail knows."""

import asyncio
import html
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.encoders import encode_base64
from email.mime.base import MIMEBase
from email.utils import quote
from typing import Any

from anymail.exceptions import (
    AnymailAPIError,
    AnymailError,
    AnymailImproperlyInstalled,
    AnymailRecipientsRefused,
)
from anymail.message import AnymailMessage
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from notifier.codes import Channel, Priority
from notifier.providers import anymail_postmark, anymail_refusals, anymail_webhooks, mime
from notifier.providers.anymail_esps import ESPS
from notifier.providers.base import (
    Attachment,
    BaseProvider,
    Message,
    Outcome,
    Receipt,
    Result,
    Webhook,
)
from notifier.providers.options import Options


class Provider(BaseProvider):
    channel = Channel.EMAIL
    challenge = 'Basic realm="Notifier"'
    # Events come in batches of thousands.
    max_webhook_bytes = 16 << 20

    def __init__(self, options: Options) -> None:
        esp = options.choice("esp", ESPS)
        self._esp = anymail_postmark.with_streams(options) if esp == "postmark" else ESPS[esp]
        self._list_headers = options.flag("list_headers", self._esp.takes_list_headers)
        self._from = mime.Mailbox.read(options, "sender")
        self.sender = self._from.address
        self.concurrency = max(1, int(options.number("connections", 32)))
        given = options.table("settings")
        timeout = options.number("timeout", 30)
        # It applies to connecting, to writing and to reading, each on its own.
        self.longest_call_seconds = 3 * timeout + 5
        self._settings = _backend_settings(esp, given, timeout, options)
        secret = options.text("webhook_secret", "")
        if secret and self._esp.always_signs and self._esp.signing_key not in given:
            options.refuse(
                f"settings.{self._esp.signing_key}", "is missing, and receipts are signed with it"
            )
        try:
            self._backend_class = import_string(f"anymail.backends.{esp}.EmailBackend")
            self._backend_class(**self._settings)
            self._events = anymail_webhooks.reader(esp, given, secret)
        except AnymailImproperlyInstalled:
            options.refuse("esp", f"needs the package {'svix' if esp == 'resend' else 'boto3'}")
        except (ImproperlyConfigured, ImportError) as error:
            # Anymail's own words would send the reader to Django's settings.
            if missing := re.search(rf"ANYMAIL_{esp.upper()}_(\w+)", str(error)):
                options.refuse(f"settings.{missing[1].lower()}", "is missing")
            options.refuse("settings", f"cannot be used for {esp}: {str(error).rstrip('.')}")
        self.has_receipts = self._events is not None
        # Anymail blocks, so each call takes a thread, which keeps its own connection.
        self._threads = ThreadPoolExecutor(self.concurrency, "anymail")
        self._own = threading.local()

    async def send(self, message: Message) -> Outcome:
        loop = asyncio.get_running_loop()
        outcome = await loop.run_in_executor(self._threads, self._send, message)
        return self._esp.bulk_outcome(outcome) if message.priority == Priority.BULK else outcome

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt]:
        return anymail_webhooks.read(self._events, self._esp, webhook)

    def _send(self, message: Message) -> Outcome:
        if not hasattr(self._own, "backend"):
            backend = self._backend_class(**self._settings)
            try:
                backend.open()
            except Exception as error:
                return Outcome(Result.MISCONFIGURED, str(error))
            self._own.backend = backend
        try:
            mail = self._compose(message)
        except ValueError as error:
            return Outcome(Result.REJECTED, str(error))
        own_sender = bool(message.content.sender)
        try:
            with suppress(AnymailRecipientsRefused):
                self._own.backend.send_messages([mail])
        except AnymailAPIError as error:
            return anymail_refusals.of_error(error, own_sender=own_sender)
        except AnymailError as error:
            return Outcome(Result.REJECTED, str(error))
        answer = mail.anymail_status
        if answer.status and answer.status <= {"failed", "invalid", "rejected"}:
            response = answer.esp_response
            return anymail_refusals.of_response(response, refused=True, own_sender=own_sender)
        message_id = str(answer.message_id) if answer.message_id else None
        if not answer.status or answer.status == {"unknown"}:
            return Outcome(Result.UNKNOWN, "The provider's answer names no status", message_id)
        return Outcome(Result.ACCEPTED, message_id=message_id)

    def _compose(self, message: Message) -> AnymailMessage:
        content = message.content
        sender, reply_to = mime.senders(content, self._from)
        headers = mime.list_headers(message) if self._list_headers else {}
        if self._esp.takes_message_id:
            headers["Message-ID"] = mime.message_id(message, self._from)
        mail = AnymailMessage(
            content.subject,
            content.text,
            _unencoded(sender),
            [message.address],
            reply_to=[_unencoded(reply_to)] if reply_to else None,
            headers=headers,
            metadata={anymail_webhooks.REFERENCE: message.reference},
        )
        if fields := self._esp.own_fields(message.priority == Priority.BULK):
            mail.esp_extra = fields
        if content.html or self._esp.needs_html:
            mail.attach_alternative(content.html or _as_html(content.text), "text/html")
        for attachment in message.attachments:
            mail.attach(_as_part(attachment, mime.content_id(attachment, content.html)))
        return mail


def _as_part(attachment: Attachment, content_id: str) -> MIMEBase:
    part = MIMEBase("application", "octet-stream")
    part.replace_header("Content-Type", mime.content_type(attachment))
    try:
        if part.get_content_maintype() == "text":
            attachment.content.decode(part.get_content_charset("utf-8"))
    except (UnicodeError, LookupError):
        # Anymail decodes a text file, and would fail the whole mail for this one.
        part.replace_header("Content-Type", "application/octet-stream")
    part.set_payload(attachment.content)
    encode_base64(part)
    disposition = "inline" if content_id else "attachment"
    part.add_header("Content-Disposition", disposition, filename=mime.one_line(attachment.filename))
    if content_id:
        part["Content-ID"] = f"<{content_id}>"
    return part


def _unencoded(mailbox: mime.Mailbox) -> str:
    """Return a mailbox with its name in plain text, which Anymail encodes for each provider."""
    return f'"{quote(mailbox.name)}" <{mailbox.address}>' if mailbox.name else mailbox.address


def _as_html(text: str) -> str:
    return f'<div style="white-space: pre-wrap">{html.escape(text)}</div>'


def _backend_settings(
    esp: str, given: dict[str, Any], timeout: float, options: Options
) -> dict[str, Any]:
    base_url = options.url("base_url") if options.text("base_url", "") else None
    # Some providers take no metadata or headers, and the mail must go all the same.
    ours: dict[str, Any] = {"ignore_unsupported_features": True}
    if esp != "amazon_ses":
        return ours | {"timeout": timeout} | ({"api_url": base_url} if base_url else {}) | given
    # Left alone, boto3 resends after a timeout.
    config = {
        "retries": {"total_max_attempts": 1},
        "connect_timeout": timeout,
        "read_timeout": timeout,
    }
    client = {"endpoint_url": base_url, **given.get("client_params", {}), "config": config}
    return ours | given | {"client_params": client}
