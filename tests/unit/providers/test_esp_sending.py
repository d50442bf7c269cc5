"""Every email provider of the manual, against a server that answers as it does."""

import base64
import email
import email.policy
import json

import pytest

from notifier.codes import Priority
from notifier.providers.anymail_esps import ESPS
from notifier.providers.base import Attachment
from tests.harness.esps import ACCEPTANCES, ANN, JSON, account

LINK = "https://example.com/unsubscribe/" + "a" * 100
PDF = Attachment("invoice.pdf", "application/pdf", b"%PDF-\xff")


@pytest.fixture
def sent(adapter, send, server):
    """Sends a mail that the provider accepts, and gives the request as text."""

    def mail(esp, options=None, **more):
        server.answer(*ACCEPTANCES[esp])
        outcome = send(adapter("esp", **account(esp, server.url), **options or {}), ANN, **more)
        assert (outcome.result, outcome.message_id) == ("accepted", "77"), outcome.detail
        call = server.calls[-1]
        if esp == "mailgun":
            return call.body.replace(PDF.content, base64.b64encode(PDF.content)).decode()
        if esp == "amazon_ses":
            raw = base64.b64decode(call.json["Content"]["Raw"]["Data"]).decode()
            return f"{raw}{email.message_from_string(raw, policy=email.policy.default)['From']}"
        return json.dumps(call.json, ensure_ascii=False)

    return mail


@pytest.mark.parametrize("esp", ESPS)
def test_a_mail_has_its_senders_attachment_and_only_headers_that_are_taken(sent, esp):
    parts = {"sender": "Café <billing@shop.example>", "reply_to": "help@shop.example"}
    request = sent(esp, parts=parts, attachments=(PDF,), unsubscribe_url=LINK)

    expected = ["Café", "billing@shop.example", "help@shop.example", "invoice.pdf", "JVBERi3/"]
    assert [text for text in expected if text not in request] == []
    assert (f"<{LINK}>" in request) == (esp != "mailersend")
    keeps_our_id = esp in ("amazon_ses", "mailgun", "mandrill", "postal", "postmark")
    assert ("message-id" in request.lower()) == keeps_our_id


def test_an_inline_image_and_an_invitation_keep_what_makes_them_so(sent):
    image = Attachment("code.png", "image/png", b"PNG", "qr")
    invite = Attachment("a.ics", "text/calendar; charset=utf-8; method=REQUEST", b"BEGIN")
    latin = Attachment("a.csv", "text/csv", b"caf\xe9")
    files = json.loads(sent("postmark", attachments=(image, invite, latin)))["Attachments"]

    assert [(file["ContentType"], file.get("ContentID")) for file in files] == [
        ("image/png", "cid:qr"),
        (invite.content_type, None),
        ("application/octet-stream", None),
    ]


@pytest.mark.parametrize(
    ("options", "priority", "stream"),
    [
        ({}, Priority.BULK, "broadcast"),
        ({}, Priority.TRANSACTIONAL, None),
        ({"broadcast_stream": "news"}, Priority.BULK, "news"),
        ({"settings.message_stream": "codes"}, Priority.CRITICAL, "codes"),
        ({"settings.message_stream": "codes"}, Priority.BULK, "broadcast"),
        ({"settings.message_stream": "news", "priorities": ["bulk"]}, Priority.BULK, "news"),
    ],
)
def test_postmark_gets_bulk_mail_in_a_broadcast_stream(sent, options, priority, stream):
    assert json.loads(sent("postmark", options, priority=priority)).get("MessageStream") == stream


@pytest.mark.parametrize(("priority", "local"), [(Priority.BULK, True), (Priority.CRITICAL, False)])
def test_a_missing_broadcast_stream_spares_the_account(adapter, send, server, priority, local):
    words = "The 'MessageStream' provided does not exist on this server."
    server.answer(422, {"ErrorCode": 1235, "Message": words})
    outcome = send(adapter("esp", **account("postmark", server.url)), ANN, priority=priority)

    assert (outcome.result, outcome.local, words in outcome.detail) == ("declined", local, True)


def test_mailersend_gets_headers_only_on_request(sent):
    assert "headers" not in json.loads(sent("mailersend", unsubscribe_url=LINK))
    assert LINK in sent("mailersend", {"list_headers": True}, unsubscribe_url=LINK)


def test_brevo_gets_the_html_that_it_requires(sent):
    request = json.loads(sent("brevo", parts={"html": ""}))

    assert "Sons &lt;XI&gt;" in request["htmlContent"]


def test_our_text_is_not_read_as_a_template_and_a_code_is_not_marketing(sent):
    code, offer = (
        json.loads(sent("sparkpost", priority=p)) for p in (Priority.CRITICAL, Priority.BULK)
    )

    assert code["options"] == {"transactional": True, "perform_substitutions": False}
    assert offer["options"]["transactional"] is False
    assert json.loads(sent("unisender_go"))["message"]["template_engine"] == "none"


def mailjet(code, text):
    return {
        "Messages": [{"Status": "error", "Errors": [{"ErrorCode": code, "ErrorMessage": text}]}]
    }


def mandrill(reason):
    return [{"email": ANN, "status": "rejected", "reject_reason": reason}]


def ses(name, text):
    return {"__type": name, "message": text}


@pytest.mark.parametrize(
    ("esp", "status", "body", "result", "words"),
    [
        (
            "amazon_ses",
            400,
            ses("MessageRejected", "Address is not verified."),
            "declined",
            "not verified",
        ),
        ("amazon_ses", 400, ses("SendingPausedException", "Paused"), "misconfigured", "Paused"),
        ("amazon_ses", 400, ses("BadRequestException", "Illegal address"), "rejected", "Illegal"),
        ("amazon_ses", 429, ses("TooManyRequestsException", "Too fast"), "throttled", "Too fast"),
        (
            "brevo",
            401,
            {"code": "unauthorized", "message": "Key not found"},
            "misconfigured",
            "Key",
        ),
        ("brevo", 400, {"message": "valid sender email required"}, "declined", "sender"),
        (
            "mailersend",
            422,
            {"message": "The from.email domain must be verified"},
            "declined",
            "domain",
        ),
        (
            "mailersend",
            422,
            {"message": "This feature requires a higher plan."},
            "declined",
            "plan",
        ),
        (
            "mailgun",
            403,
            {"message": "Sandbox subdomains are for test purposes"},
            "declined",
            "Sandbox",
        ),
        ("mailgun", 400, {"message": "to parameter is not a valid address"}, "rejected", "valid"),
        ("mailjet", 400, mailjet("mj-0013", "sender@x.test is invalid"), "rejected", "mj-0013"),
        ("mailjet", 403, mailjet("send-0008", "Not an authorized sender"), "declined", "send-0008"),
        (
            "mailjet",
            401,
            {"ErrorCode": "mj-0015", "ErrorMessage": "Bad key"},
            "misconfigured",
            "Bad key",
        ),
        ("mailjet", 429, mailjet("", "Too many requests"), "throttled", "Too many"),
        (
            "mailtrap",
            401,
            {"success": False, "errors": ["Unauthorized"]},
            "misconfigured",
            "Unauth",
        ),
        (
            "mandrill",
            500,
            {"status": "error", "name": "Invalid_Key"},
            "misconfigured",
            "Invalid_Key",
        ),
        ("mandrill", 500, {"status": "error", "name": "ValidationError"}, "rejected", "Validation"),
        ("mandrill", 500, {"status": "error", "name": "GeneralError"}, "retry", "General"),
        ("mandrill", 200, mandrill("unsigned"), "declined", "unsigned"),
        ("mandrill", 200, mandrill("hard-bounce"), "rejected", "hard-bounce"),
        (
            "postal",
            200,
            {"status": "error", "data": {"code": "InvalidServerAPIKey"}},
            "misconfigured",
            "Key",
        ),
        (
            "postal",
            200,
            {"status": "error", "data": {"code": "UnauthenticatedFromAddress"}},
            "declined",
            "From",
        ),
        (
            "postal",
            200,
            {"status": "error", "data": {"code": "NoContent"}},
            "rejected",
            "NoContent",
        ),
        (
            "postmark",
            422,
            {"ErrorCode": 412, "Message": "Pending approval"},
            "declined",
            "approval",
        ),
        (
            "resend",
            403,
            {"message": "The example.com domain is not verified."},
            "declined",
            "domain",
        ),
        (
            "scaleway",
            400,
            {"message": "Email must be sent from a checked domain"},
            "declined",
            "domain",
        ),
        (
            "sparkpost",
            400,
            {"errors": [{"message": "Unconfigured Sending Domain"}]},
            "declined",
            "Domain",
        ),
        (
            "sparkpost",
            420,
            {"errors": [{"message": "Exceed Sending Limit (daily)"}]},
            "declined",
            "Limit",
        ),
        (
            "unisender_go",
            200,
            {"emails": [], "failed_emails": {ANN: "invalid"}},
            "rejected",
            "invalid",
        ),
    ],
)
def test_a_refusal_is_judged_and_keeps_its_words(
    adapter, send, server, esp, status, body, result, words
):
    server.answer(status, body, JSON)
    outcome = send(adapter("esp", **account(esp, server.url)), ANN)

    assert (outcome.result, outcome.maybe_taken) == (result, result == "retry")
    assert words in outcome.detail
    assert len(server.calls) == 1


def test_a_templates_sender_that_is_forbidden_does_not_shut_the_account(adapter, send, server):
    server.answer(401, "Forbidden")
    provider = adapter("esp", **account("mailgun", server.url))

    assert send(provider, ANN, parts={"sender": "a@other.example"}).result == "declined"
    assert send(provider, ANN).result == "misconfigured"
