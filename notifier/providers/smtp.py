"""Any SMTP server, over connections that stay open between messages."""

import re
import socket
import ssl
from contextlib import suppress
from functools import cached_property

from aiosmtplib import (
    SMTP,
    SMTPException,
    SMTPNotSupported,
    SMTPResponse,
    SMTPResponseException,
    SMTPServerDisconnected,
)

from notifier.codes import Channel
from notifier.providers import mime
from notifier.providers.base import TOO_LATE, BaseProvider, Message, Outcome, Result
from notifier.providers.options import Options

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_SLOW_DOWN = (421, 454)
_NOT_AUTHENTICATED = (530, 535)
# 5.7.x is the server's policy and 5.2.2 a full mailbox: neither says that the address is gone.
_NO_SUCH_MAILBOX = re.compile(r"\b5\.1\.(1|2|3|6|10)\b")


class Provider(BaseProvider):
    channel = Channel.EMAIL

    def __init__(self, options: Options) -> None:
        self._from = mime.Mailbox.read(options, "sender")
        self.sender = self._from.address
        self.concurrency = max(1, int(options.number("connections", 32)))
        self._host = options.text("host")
        self._tls = options.choice("tls", _PORTS, "starttls")
        self._port = int(options.number("port", _PORTS[self._tls]))
        self._username = options.text("username", "")
        self._password = options.text("password", None if self._username else "")
        self._timeout = options.number("timeout", 30)
        self._ca_file = options.optional_file("ca_file")
        self._idle: list[SMTP] = []

    async def send(self, message: Message) -> Outcome:
        smtp = await self._begin()
        if isinstance(smtp, Outcome):
            return smtp
        outcome = await self._transfer(smtp, message)
        if outcome.result == Result.ACCEPTED:
            self._idle.append(smtp)
        elif outcome.result == Result.UNKNOWN or outcome is TOO_LATE:
            smtp.close()
        else:
            await self._reset(smtp)
        return outcome

    async def _begin(self) -> SMTP | Outcome:
        """A connection on which the server has agreed to MAIL FROM."""
        if self._idle:
            smtp = self._idle.pop()
            try:
                _expect(await smtp.execute_command(f"MAIL FROM:<{self.sender}>".encode()), 250)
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
                    return _refusal(error, Result.MISCONFIGURED)
        smtp = self._client()
        try:
            await smtp.connect()
            await smtp.mail(self.sender)
        except (SMTPException, OSError) as error:
            smtp.close()
            if isinstance(error, SMTPResponseException):
                return _refusal(error, Result.MISCONFIGURED)
            # A bare SMTPException means that the server offers no STARTTLS or no way to log in.
            lasting = type(error) in (SMTPException, SMTPNotSupported, ssl.SSLCertVerificationError)
            return Outcome(Result.MISCONFIGURED if lasting else Result.RETRY, str(error))
        return smtp

    async def _transfer(self, smtp: SMTP, message: Message) -> Outcome:
        if_cut_off = Result.RETRY
        try:
            answer = await smtp.execute_command(f"RCPT TO:<{message.address}>".encode("ascii"))
            if answer.code not in (250, 251):
                gone = _NO_SUCH_MAILBOX.search(answer.message)
                outcome = _refusal(answer, Result.DEAD_ADDRESS if gone else Result.REJECTED)
                return outcome._replace(local=outcome.result == Result.RETRY)
            _expect(await smtp.execute_command(b"DATA"), 354)
            if message.has_expired:
                return TOO_LATE
            if_cut_off = Result.UNKNOWN
            _expect(await _write_data(smtp, mime.compose(message, self._from)), 250)
        except (SMTPException, OSError) as error:
            if isinstance(error, SMTPResponseException) and error.code >= 400:
                return _refusal(error, Result.REJECTED)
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
            username=self._username or None,
            password=self._password or None,
            local_hostname=socket.gethostname(),
            timeout=self._timeout,
            use_tls=self._tls == "tls",
            start_tls=self._tls == "starttls",
            tls_context=None if self._tls == "none" else self._tls_context,
        )

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._ca_file)


async def _write_data(smtp: SMTP, email: bytes) -> SMTPResponse:
    """`SMTP.data` mends line ends by regular expression, which costs more than sending does."""
    if smtp.protocol is None:
        raise SMTPServerDisconnected("Connection lost")
    smtp.protocol.write(email.removesuffix(b"\r\n").replace(b"\n.", b"\n..") + b"\r\n.\r\n")
    return await smtp.protocol.read_response(smtp.timeout)


def _expect(answer: SMTPResponse, code: int) -> None:
    if answer.code != code:
        raise SMTPResponseException(answer.code, answer.message)


def _refusal(error: SMTPResponse | SMTPResponseException, if_permanent: Result) -> Outcome:
    detail = f"{error.code} {error.message}"
    if error.code in _SLOW_DOWN:
        return Outcome(Result.THROTTLED, detail)
    if error.code in _NOT_AUTHENTICATED:
        return Outcome(Result.MISCONFIGURED, detail)
    return Outcome(if_permanent if error.code >= 500 else Result.RETRY, detail)
