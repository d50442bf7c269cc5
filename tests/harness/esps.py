"""The email providers at the wire: what each needs, answers, and posts to a webhook."""

import base64
import hashlib
import hmac
import json
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from standardwebhooks import Webhook as StandardWebhook

from notifier.providers.base import Webhook

ANN = "ann@example.com"
URL = "https://notifier.example/webhooks/esp"
LOGIN = "user:password"
KEY = "c2lnbmluZy1rZXk="
_POSTAL_KEY = rsa.generate_private_key(65537, 2048)
_POSTAL_PUBLIC = _POSTAL_KEY.public_key().public_bytes(
    serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
)

SETTINGS = {
    "amazon_ses": {
        "client_params.region_name": "eu-west-1",
        "client_params.aws_access_key_id": "id",
        "client_params.aws_secret_access_key": "secret",
    },
    "brevo": {"api_key": "key"},
    "mailersend": {"api_token": "token", "signing_secret": KEY},
    "mailgun": {"api_key": "key", "webhook_signing_key": KEY},
    "mailjet": {"api_key": "key", "secret_key": "secret"},
    "mailtrap": {"api_token": "token", "tracking_secret": KEY},
    "mandrill": {"api_key": "key", "webhook_key": KEY, "webhook_url": URL},
    "postal": {"api_key": "key", "webhook_key": base64.b64encode(_POSTAL_PUBLIC).decode()},
    "postmark": {"server_token": "token"},
    "resend": {"api_key": "key", "signing_secret": KEY},
    "scaleway": {"secret_key": "secret", "project_id": "project"},
    "sparkpost": {"api_key": "key"},
    "unisender_go": {"api_key": KEY, "generate_message_id": False},
}
UNSIGNED = ("amazon_ses", "brevo", "mailjet", "postmark", "sparkpost")
JSON = {"Content-Type": "application/json"}

# Each gives the mail the id 77.
ACCEPTANCES = {
    "amazon_ses": (200, {"MessageId": "77"}),
    "brevo": (201, {"messageId": "77"}),
    "mailersend": (202, "", {"Content-Type": "text/html", "X-Message-Id": "77"}),
    "mailgun": (200, {"id": "77", "message": "Queued. Thank you."}),
    "mailjet": (
        200,
        {"Messages": [{"Status": "success", "To": [{"Email": ANN, "MessageID": 77}]}]},
    ),
    "mailtrap": (200, {"success": True, "message_ids": ["77"]}),
    "mandrill": (200, [{"email": ANN, "status": "sent", "_id": "77"}]),
    "postal": (200, {"status": "success", "data": {"messages": {ANN: {"id": 77}}}}),
    "postmark": (200, {"ErrorCode": 0, "Message": "OK", "MessageID": "77", "To": ANN}),
    "resend": (200, {"id": "77"}),
    "scaleway": (200, {"emails": [{"id": "77", "mail_rcpt": ANN, "status": "new"}]}),
    "sparkpost": (
        200,
        {"results": {"id": "77", "total_accepted_recipients": 1, "total_rejected_recipients": 0}},
    ),
    "unisender_go": (200, {"status": "success", "job_id": "77", "emails": [ANN]}),
}


def account(esp, base_url):
    """An account's options, with receipts."""
    options = {"kind": "anymail", "esp": esp, "rate": 100, "base_url": base_url}
    options["sender"] = "Shop <hello@example.com>"
    if esp in UNSIGNED:
        options["webhook_secret"] = LOGIN
    return options | {f"settings.{name}": value for name, value in SETTINGS[esp].items()}


def posted(esp, fields):
    """The webhook in which a provider reports on mail 77 to Ann, signed as it signs."""
    document = _EVENTS[esp](fields)
    body, headers = json.dumps(document).encode(), dict(JSON)
    digest = hmac.new(KEY.encode(), body, "sha256").hexdigest()
    match esp:
        case "amazon_ses":
            headers |= {"x-amz-sns-message-type": "Notification", "x-amz-sns-message-id": "1"}
        case "mailersend":
            headers["Signature"] = digest
        case "mailtrap":
            headers["Mailtrap-Signature"] = digest
        case "mandrill":
            signature = hmac.digest(KEY.encode(), f"{URL}mandrill_events".encode() + body, "sha1")
            headers["X-Mandrill-Signature"] = base64.b64encode(signature).decode()
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            body = urlencode({"mandrill_events": body}).encode()
        case "postal":
            signature = _POSTAL_KEY.sign(body, padding.PKCS1v15(), hashes.SHA1())
            headers["X-Postal-Signature"] = base64.b64encode(signature).decode()
        case "resend":
            now = int(time.time())
            signature = StandardWebhook(KEY).sign(
                "1", datetime.fromtimestamp(now, UTC), body.decode()
            )
            headers |= {"svix-id": "1", "svix-timestamp": str(now), "svix-signature": signature}
        case "unisender_go":
            body = body.replace(KEY.encode(), hashlib.md5(body).hexdigest().encode())
    if esp in UNSIGNED:
        headers["Authorization"] = f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
    return Webhook("POST", URL, headers, body)


def _sns(fields):
    event = {"mail": {"messageId": "77", "destination": [ANN]}, **fields}
    return {"Type": "Notification", "MessageId": "1", "Message": json.dumps(event)}


def _mailgun(fields):
    signature = hmac.new(KEY.encode(), b"1t", "sha256").hexdigest()
    event = {"recipient": ANN, "message": {"headers": {"message-id": "77"}}, **fields}
    return {
        "signature": {"timestamp": "1", "token": "t", "signature": signature},
        "event-data": event,
    }


def _unisender(fields):
    event = {"job_id": "77", "email": ANN, **fields}
    events = [{"event_name": "transactional_email_status", "event_data": event}]
    return {"auth": KEY, "events_by_user": [{"events": events}]}


_EVENTS = {
    "amazon_ses": _sns,
    "brevo": lambda f: {"message-id": "77", "email": ANN, **f},
    "mailersend": lambda f: {"data": {"message_id": "77", "recipient": ANN, **f}},
    "mailgun": _mailgun,
    "mailjet": lambda f: [{"MessageID": 77, "email": ANN, **f}],
    "mailtrap": lambda f: {"events": [{"message_id": "77", "email": ANN, "timestamp": 1, **f}]},
    "mandrill": lambda f: [{"_id": "77", "msg": {"email": ANN}, **f}],
    "postal": lambda f: {"payload": {"message": {"id": 77, "to": ANN}, **f}},
    "postmark": lambda f: {"MessageID": "77", "Email": ANN, **f},
    "resend": lambda f: {"type": f["type"], "data": {"email_id": "77", "to": [ANN], **f}},
    "sparkpost": lambda f: [
        {"msys": {"message_event": {"transmission_id": "77", "raw_rcpt_to": ANN, **f}}}
    ],
    "unisender_go": _unisender,
}
