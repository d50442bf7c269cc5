"""Decides whether an SMTP server's refusal is about the message, the address or the account.

The step at which it comes proves little: Postfix refuses a greeting or a sender only at RCPT, and
Amazon SES after the whole mail. So a permanent refusal is declined, unless it clearly concerns the
mailbox or the content.
"""

import re

from aiosmtplib import SMTPAuthenticationError, SMTPResponse, SMTPResponseException

from notifier.providers.base import Outcome, Result

Refusal = SMTPResponse | SMTPResponseException

# Microsoft 365 answers 432 when a mailbox has too many connections.
_SLOW_DOWN = (421, 432, 454)
_NOT_AUTHENTICATED = (530, 535)
_ADDRESS = re.compile(r"[^\s<>]+@[^\s<>:,]+")
_ABOUT_US = re.compile(
    r"\bsender (address|verif|domain|reject)|\b(from|sender's) address|\b(helo|ehlo|client host)\b"
    r"|\brelay(ing)? (access )?(denied|not)|\b(unable|not permitted) to relay",
    re.IGNORECASE,
)
# The enhanced codes of RFC 3463, and not a piece of an IP address.
_NO_SUCH_MAILBOX = re.compile(r"(?<![\d.])5\.1\.(1|2|3|6|10)\b(?!\.\d)")
# A full or disabled mailbox, a mail that is too large, content that cannot be carried.
_THIS_MAIL_ONLY = re.compile(
    r"(?<![\d.])5\.(2\.[123]|3\.4|6\.\d+)\b(?!\.\d)|no such user|user unknown|unknown user",
    re.IGNORECASE,
)


def of_session(refusal: Refusal) -> Outcome:
    """Classify a refusal of the connection, the greeting, the login or MAIL FROM."""
    is_login = isinstance(refusal, SMTPAuthenticationError)
    return _outcome(refusal, Result.MISCONFIGURED if is_login else Result.DECLINED)


def of_recipient(refusal: Refusal, sender: str, recipient: str) -> Outcome:
    named = {address.lower() for address in _ADDRESS.findall(refusal.message)}
    if sender.lower() in named and recipient.lower() not in named:
        return _outcome(refusal, Result.DECLINED)
    if _NO_SUCH_MAILBOX.search(refusal.message):
        return _outcome(refusal, Result.DEAD_ADDRESS)
    outcome = of_mail(refusal)
    return outcome._replace(local=outcome.result == Result.RETRY)


def of_mail(refusal: Refusal) -> Outcome:
    """Classify a refusal of DATA, or of the mail itself."""
    this_mail_only = refusal.code == 552 or _THIS_MAIL_ONLY.search(refusal.message)
    return _outcome(refusal, Result.REJECTED if this_mail_only else Result.DECLINED)


def _is_about_us(refusal: Refusal) -> bool:
    return bool(_ABOUT_US.search(_ADDRESS.sub("", refusal.message)))


def _outcome(refusal: Refusal, if_permanent: Result) -> Outcome:
    detail = f"{refusal.code} {refusal.message}"
    if refusal.code in _NOT_AUTHENTICATED:
        return Outcome(Result.MISCONFIGURED, detail)
    # Postfix by default gives a temporary code for relaying, though waiting will not help.
    if refusal.code != 421 and _is_about_us(refusal):
        return Outcome(Result.DECLINED, detail)
    if refusal.code in _SLOW_DOWN:
        return Outcome(Result.THROTTLED, detail)
    return Outcome(if_permanent if refusal.code >= 500 else Result.RETRY, detail)
