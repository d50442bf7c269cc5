"""Any SMTP server, over connections that stay open between messages."""

import asyncio
import re
import ssl
from contextlib import suppress
from functools import cached_property

from aiosmtplib import (
    SMTP,
    SMTPAuthenticationError,
    SMTPException,
    SMTPNotSupported,
    SMTPResponse,
    SMTPResponseException,
    SMTPServerDisconnected,
)

from notifier.codes import Channel
from notifier.providers import mime, smtp_oauth, smtp_refusals
from notifier.providers.base import TOO_LATE, BaseProvider, Message, Outcome, Result
from notifier.providers.options import Options

_PORTS = {"starttls": 587, "tls": 465, "none": 25}


class Provider(BaseProvider):
    channel = Channel.EMAIL

    def __init__(self, options: Options) -> None:
        self._from = mime.Mailbox.read(options, "sender")
        self.sender = self._from.address
        self.concurrency = max(1, int(options.number("connections", 32)))
        self._host = options.text("host")
        self._tls = options.choice("tls", _PORTS, "starttls")
        self._port = int(options.number("port", _PORTS[self._tls]))
        self._tokens = _access_tokens(options, self._tls)
        self._username = options.text("username", self.sender if self._tokens else "")
        needs_password = self._username and not self._tokens
        self._password = options.text("password", None if needs_password else "")
        self._timeout = options.number("timeout", 30)
        # The timeout is for each step, of which a mail on a new connection has about ten.
        self.longest_call_seconds = 12 * self._timeout
        self._ca_file = options.optional_file("ca_file")
        # A container's host name has no dot, and strict servers refuse such a greeting.
        self._helo = options.text("helo", self.sender.rpartition("@")[2])
        if not re.fullmatch(r"[!-~]+", self._helo):
            options.refuse("helo", "must be a host name, such as mail.example.com")
        self._idle: list[SMTP] = []

    async def send(self, message: Message) -> Outcome:
        try:
            sender = mime.senders(message.content, self._from)[0].address
        except ValueError as error:
            return Outcome(Result.REJECTED, str(error))
        if message.attachments:
            # Encoding megabytes would hold up every other call.
            email = await asyncio.to_thread(self._compose, message)
        else:
            email = self._compose(message)
        smtp = await self._begin(sender)
        if isinstance(smtp, Outcome):
            return smtp
        outcome = await self._transfer(smtp, message, sender, email)
        if outcome.result == Result.ACCEPTED:
            self._idle.append(smtp)
        elif outcome.result == Result.UNKNOWN or outcome is TOO_LATE:
            smtp.close()
        else:
            await self._reset(smtp)
        return outcome

    def _compose(self, message: Message) -> bytes:
        """Return a mail's bytes as DATA takes them, which `SMTP.data` would do far more slowly."""
        email = mime.compose(message, self._from).replace(b"\n.", b"\n..")
        return email + (b".\r\n" if email.endswith(b"\r\n") else b"\r\n.\r\n")

    async def _begin(self, sender: str) -> SMTP | Outcome:
        """Return a connection whose server has agreed to MAIL FROM, or else the outcome."""
        if self._idle:
            smtp = self._idle.pop()
            try:
                _expect(await smtp.execute_command(f"MAIL FROM:<{sender}>".encode()), 250)
                return smtp
            except (SMTPException, OSError) as error:
                smtp.close()
                if isinstance(error, TimeoutError):
                    # By now it may have been paused or refused, and the others may be as dead.
                    while self._idle:
                        self._idle.pop().close()
                    return TOO_LATE
                # Servers hang up on idle connections, and on those that have carried enough.
                if isinstance(error, SMTPResponseException) and error.code == 454:
                    return smtp_refusals.of_session(error)
        return await self._connect(sender)

    async def _connect(self, sender: str) -> SMTP | Outcome:
        token = await self._tokens.get() if self._tokens else ""
        if isinstance(token, Outcome):
            return token
        smtp = self._client()
        try:
            await smtp.connect()
            if token:
                await smtp.auth_xoauth2(self._username, token)
            await smtp.mail(sender)
        except (SMTPException, OSError) as error:
            smtp.close()
            if self._tokens and isinstance(error, SMTPAuthenticationError):
                self._tokens.discard(token)
            if isinstance(error, SMTPResponseException):
                return smtp_refusals.of_session(error)
            # A bare SMTPException means that the server offers no STARTTLS or no way to log in.
            lasting = type(error) in (SMTPException, SMTPNotSupported, ssl.SSLCertVerificationError)
            return Outcome(Result.MISCONFIGURED if lasting else Result.RETRY, str(error))
        return smtp

    async def _transfer(self, smtp: SMTP, message: Message, sender: str, email: bytes) -> Outcome:
        if_cut_off = Result.RETRY
        try:
            answer = await smtp.execute_command(f"RCPT TO:<{message.address}>".encode("ascii"))
            if answer.code not in (250, 251):
                return smtp_refusals.of_recipient(answer, sender, message.address)
            _expect(await smtp.execute_command(b"DATA"), 354)
            if message.has_expired:
                return TOO_LATE
            if_cut_off = Result.UNKNOWN
            _expect(await _write_data(smtp, email), 250)
        except (SMTPException, OSError) as error:
            if isinstance(error, SMTPResponseException) and error.code >= 400:
                return smtp_refusals.of_mail(error)
            return Outcome(if_cut_off, str(error) or type(error).__name__)
        return Outcome(Result.ACCEPTED, message_id=mime.message_id(message, self._from))

    async def _reset(self, smtp: SMTP) -> None:
        with suppress(SMTPException, OSError):
            await smtp.rset(timeout=1)
            self._idle.append(smtp)
            return
        smtp.close()

    def _client(self) -> SMTP:
        return SMTP(
            hostname=self._host,
            port=self._port,
            username=None if self._tokens else self._username or None,
            password=self._password or None,
            local_hostname=self._helo,
            timeout=self._timeout,
            use_tls=self._tls == "tls",
            start_tls=self._tls == "starttls",
            tls_context=None if self._tls == "none" else self._tls_context,
        )

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._ca_file)


def _access_tokens(options: Options, tls: str) -> smtp_oauth.AccessTokens | None:
    if not any(options.text(name, "") for name in smtp_oauth.OPTIONS):
        return None
    if options.text("password", ""):
        options.refuse("password", "cannot be given with `client_secret`. Keep one of them")
    if tls == "none":
        options.refuse("tls", "cannot be none, since an access token must not travel unencrypted")
    return smtp_oauth.AccessTokens(options)


async def _write_data(smtp: SMTP, email: bytes) -> SMTPResponse:
    if smtp.protocol is None:
        raise SMTPServerDisconnected("Connection lost")
    smtp.protocol.write(email)
    return await smtp.protocol.read_response(smtp.timeout)


def _expect(answer: SMTPResponse, code: int) -> None:
    if answer.code != code:
        raise SMTPResponseException(answer.code, answer.message)
