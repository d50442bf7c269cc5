"""Decides whether an email provider's refusal is about the message, the address or the account.

Statuses prove little: Postal refuses with 200, Mandrill with 500, and most give an unverified
sender the status of a bad message. So the provider's words count too, and are kept.
"""

import re

import requests
from anymail.exceptions import AnymailAPIError
from urllib3.exceptions import MaxRetryError

from notifier.providers import http
from notifier.providers.base import Outcome, Result

_ADDRESS = re.compile(r"[\w.+'-]{1,64}@[\w.-]+")
_ACCOUNT_FAULT = re.compile(
    r"AccountSuspended|SendingPaused"  # Amazon SES
    r"|Invalid_Key|PaymentRequired|Unknown_Subaccount"  # Mandrill
    r"|InvalidServerAPIKey|ServerSuspended"  # Postal
    r'|"ErrorCode":\s*(10|405|413)\b'  # Postmark
    r"|Mailgun Magnificent API"  # The wrong URL
)
_MAYBE_THE_ACCOUNT = re.compile(
    r"""sender|['"`]from\b|from.?(address|email)\b|domain|verified|unsigned|identity|stream"""
    r"|sandbox|trial|testing|approv|\bplan\b|quota|credit|(daily|sending|test.mode).limit"
    r"|LimitExceeded",
    re.IGNORECASE,
)
# How Postal and Mandrill say that they took nothing, whatever the status.
_REFUSED = re.compile(r'"status":\s*"(parameter-)?error"')
_MANDRILL_BROKE = "GeneralError"
# botocore's errors, by name: it is installed only for SES.
_SES_NOT_SENT = {
    "EndpointConnectionError": Result.RETRY,
    "ConnectTimeoutError": Result.RETRY,
    "NoCredentialsError": Result.MISCONFIGURED,
}


def of_error(error: AnymailAPIError, *, own_sender: bool) -> Outcome:
    """Classify an Anymail error.

    `own_sender` says that the template named the sender, so the account's may still be accepted.
    """
    response, cause = error.response, error.__cause__
    if isinstance(response, requests.Response):
        refused = bool(_REFUSED.search(response.text)) and _MANDRILL_BROKE not in response.text
        return of_response(response, refused=refused, own_sender=own_sender)
    if isinstance(response, dict) and "ResponseMetadata" in response:
        metadata = response["ResponseMetadata"]
        head = http.Head(metadata["HTTPStatusCode"], metadata["HTTPHeaders"])
        return _judge(head, str(cause), refused=False, own_sender=own_sender)
    name = type(cause).__name__
    # urllib3 wraps a failure in this only if it came before the request was written.
    if cause and cause.args and isinstance(cause.args[0], MaxRetryError) and name != "SSLError":
        return Outcome(Result.RETRY, f"Could not connect: {name}")
    return Outcome(_SES_NOT_SENT.get(name, Result.UNKNOWN), f"No answer: {name}")


def of_response(response: requests.Response, *, refused: bool, own_sender: bool) -> Outcome:
    """Classify a provider's response. `refused` says that, by its body, the mail was not taken."""
    head = http.Head(response.status_code, response.headers)
    return _judge(head, response.text, refused=refused, own_sender=own_sender)


def _judge(head: http.Head, text: str, *, refused: bool, own_sender: bool) -> Outcome:
    detail = f"{head.status}: {' '.join(text.split())[:400]}"
    words = _ADDRESS.sub("", text[:2000])
    if _ACCOUNT_FAULT.search(words):
        return Outcome(Result.MISCONFIGURED, detail)
    if refused and head.status in (200, 202, 500):
        outcome = Outcome(Result.REJECTED, detail)
    else:
        outcome = http.outcome_by_status(head, detail)
    if outcome.result == Result.REJECTED:
        in_doubt = bool(_MAYBE_THE_ACCOUNT.search(words))
    else:
        # These are also the answers to a sender's domain that the account does not have.
        forbidden = head.status in (401, 403, 404)
        in_doubt = forbidden and (own_sender or bool(_MAYBE_THE_ACCOUNT.search(words)))
    return Outcome(Result.DECLINED, detail) if in_doubt else outcome
