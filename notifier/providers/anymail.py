"""The HTTP APIs of Amazon SES, Mailgun, Postmark and the others that django-anymail knows."""

import asyncio
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests
from anymail.exceptions import AnymailAPIError, AnymailError, AnymailRecipientsRefused
from anymail.message import AnymailMessage
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string
from urllib3.exceptions import MaxRetryError

from notifier.codes import Channel
from notifier.providers import anymail_events, http, mime
from notifier.providers.base import BaseProvider, Message, Outcome, Receipt, Result, Webhook
from notifier.providers.options import Options

ESPS = (
    "amazon_ses",
    "brevo",
    "mailersend",
    "mailgun",
    "mailjet",
    "mailtrap",
    "mandrill",
    "postal",
    "postmark",
    "resend",
    "scaleway",
    "sparkpost",
    "unisender_go",
)
# Faults of the account that come with the status of a bad message.
_SES_ACCOUNT_FAULT = re.compile(r"AccountSuspended|SendingPaused|NotVerified|not verified")
_POSTMARK_ACCOUNT_FAULT = re.compile(r'"ErrorCode":\s*(10|400|401|405|412|413)\b')
# botocore's errors, by name: it is installed only for SES.
_SES_NOT_SENT = {
    "EndpointConnectionError": Result.RETRY,
    "ConnectTimeoutError": Result.RETRY,
    "NoCredentialsError": Result.MISCONFIGURED,
}


class Provider(BaseProvider):
    channel = Channel.EMAIL
    challenge = 'Basic realm="Notifier"'

    def __init__(self, options: Options) -> None:
        esp = options.choice("esp", ESPS)
        self._from = mime.Mailbox.read(options, "sender")
        self.sender = self._from.address
        self.concurrency = max(1, int(options.number("connections", 32)))
        given = options.table("settings")
        self._settings = _backend_settings(esp, given, options)
        try:
            self._backend_class = import_string(f"anymail.backends.{esp}.EmailBackend")
            self._backend_class(**self._settings)
            self._events = anymail_events.reader(esp, given, options.text("webhook_secret", ""))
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
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._send, message)

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt]:
        return anymail_events.read(self._events, webhook)

    def _send(self, message: Message) -> Outcome:
        if not hasattr(self._own, "backend"):
            backend = self._backend_class(**self._settings)
            try:
                backend.open()
            except Exception as error:
                return Outcome(Result.MISCONFIGURED, str(error))
            self._own.backend = backend
        mail = self._compose(message)
        try:
            self._own.backend.send_messages([mail])
        except AnymailRecipientsRefused:
            return Outcome(Result.REJECTED, "The provider refuses this mailbox")
        except AnymailAPIError as error:
            return _read_error(error)
        except AnymailError as error:
            return Outcome(Result.REJECTED, str(error))
        answer = mail.anymail_status
        if answer.status == {"failed"}:
            return Outcome(Result.REJECTED, "The provider reports a failure")
        message_id = str(answer.message_id) if answer.message_id else None
        if answer.status == {"unknown"}:
            return Outcome(Result.UNKNOWN, "The provider's answer names no status", message_id)
        return Outcome(Result.ACCEPTED, message_id=message_id)

    def _compose(self, message: Message) -> AnymailMessage:
        content = message.content
        headers = {"Message-ID": mime.message_id(message, self._from), **mime.list_headers(message)}
        mail = AnymailMessage(
            content.subject,
            content.text,
            self._from.header,
            [message.address],
            headers=headers,
            metadata={anymail_events.REFERENCE: message.reference},
        )
        if content.html:
            mail.attach_alternative(content.html, "text/html")
        return mail


def _backend_settings(esp: str, given: dict[str, Any], options: Options) -> dict[str, Any]:
    timeout = options.number("timeout", 30)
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


def _read_error(error: AnymailAPIError) -> Outcome:
    response, cause = error.response, error.__cause__
    if isinstance(response, requests.Response):
        head = http.Head(response.status_code, response.headers)
        detail = f"{head.status}: {response.text[:300]}"
        if _POSTMARK_ACCOUNT_FAULT.search(detail):
            return Outcome(Result.MISCONFIGURED, detail)
        return http.outcome_by_status(head, detail)
    if isinstance(response, dict) and "ResponseMetadata" in response:
        if _SES_ACCOUNT_FAULT.search(str(cause)):
            return Outcome(Result.MISCONFIGURED, str(cause))
        metadata = response["ResponseMetadata"]
        head = http.Head(metadata["HTTPStatusCode"], metadata["HTTPHeaders"])
        return http.outcome_by_status(head, str(cause))
    name = type(cause).__name__
    # urllib3 wraps a failure in this only if it came before the request was written.
    if cause and cause.args and isinstance(cause.args[0], MaxRetryError) and name != "SSLError":
        return Outcome(Result.RETRY, f"Could not connect: {name}")
    return Outcome(_SES_NOT_SENT.get(name, Result.UNKNOWN), f"No answer: {name}")
