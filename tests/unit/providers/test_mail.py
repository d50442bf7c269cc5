"""Senders and attachments over SMTP, read back by Python's own parser."""

import email
import email.policy
import hashlib
from email.header import decode_header, make_header

import pytest

from notifier.channels.content import Content
from notifier.codes import Priority
from notifier.providers import mime
from notifier.providers.base import Attachment, Message
from tests.unit.providers.conftest import KEY, TEXT

ANN = "ann@example.com"
PDF = Attachment("invoice 7.pdf", "application/pdf", bytes(range(256)) * 400)


def parsed(*attachments, **parts):
    content = Content(subject="Hi", text="Text", **parts)
    message = Message(KEY, 1, ANN, content, Priority.CRITICAL, 0, attachments=attachments)
    raw = mime.compose(message, mime.mailbox("hello@example.com"))
    assert raw.isascii()
    assert max(map(len, raw.split(b"\r\n"))) <= 998
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    assert not any(part.defects or "X-Added" in part for part in mail.walk())
    return mail


def test_an_attachment_keeps_its_parameters():
    invite = Attachment("a.ics", 'text/calendar; charset="utf-8"; method=REQUEST', b"BEGIN")
    [attached] = parsed(invite).iter_attachments()

    assert attached["Content-Type"].params == {"charset": "utf-8", "method": "REQUEST"}


@pytest.mark.parametrize(("name", "id"), [("qr.png", ""), ("code 7.png", "qr.png")])
def test_an_image_that_the_html_shows_is_related_to_it(name, id):
    mail = parsed(Attachment(name, "image/png", b"PNG", id), PDF, html='<img src="cid:qr.png">')
    _, image = mail.get_body(["related"]).iter_parts()

    assert (image["Content-ID"], image.get_content_disposition()) == ("<qr.png>", "inline")
    assert [file.get_filename() for file in mail.iter_attachments()] == [PDF.filename]


def test_a_long_name_is_split_into_encoded_words():
    name = "Служба поддержки интернет-магазина чая и кофе на Невском проспекте"
    header = mime.mailbox(f"{name} <help@shop.example>").header

    assert max(map(len, header.split())) <= 75
    assert str(make_header(decode_header(header))) == f"{name} <help@shop.example>"


def test_a_mail_arrives_with_its_sender_reply_address_and_attachment(adapter, send, sandbox):
    parts = {"sender": "Café <billing@shop.example>", "reply_to": "help@shop.example"}
    assert send(adapter("mail"), ANN, parts=parts, attachments=(PDF,)).result == "accepted"

    [mail] = sandbox.messages()
    assert (mail["sender"], mail["replyTo"]) == tuple(parts.values())
    assert (mail["body"], mail["html"]) == (TEXT, "<p>Hi</p>")
    assert mail["envelope"]["from"] == "billing@shop.example"
    assert mail["attachments"] == [
        {
            "filename": PDF.filename,
            "contentType": PDF.content_type,
            "size": len(PDF.content),
            "sha256": hashlib.sha256(PDF.content).hexdigest(),
        }
    ]


def test_one_connection_carries_each_mail_from_its_own_sender(adapter, send, sandbox):
    provider = adapter("mail")
    for sender in ("", "billing@shop.example", ""):
        send(provider, ANN, parts={"sender": sender})

    senders = [mail["envelope"]["from"] for mail in sandbox.messages()]
    assert senders == ["hello@example.com", "billing@shop.example", "hello@example.com"]


@pytest.mark.parametrize(("options", "name"), [({}, "example.com"), ({"helo": "a.test"}, "a.test")])
def test_the_greeting_is_a_full_name(adapter, send, sandbox, options, name):
    send(adapter("mail", **options), ANN)

    assert sandbox.messages()[0]["envelope"]["helo"] == name


@pytest.mark.parametrize("part", ["sender", "reply_to"])
@pytest.mark.parametrize("text", ["nobody", "a@x.test, b@x.test", "a@x.test>\r\nRCPT TO:<b@x.test"])
def test_what_is_not_one_mailbox_is_not_sent(adapter, send, sandbox, part, text):
    outcome = send(adapter("mail"), ANN, parts={part: text})

    assert (outcome.result, sandbox.stats("smtp")["calls"]) == ("rejected", 0)
    assert "not one mailbox" in outcome.detail


@pytest.mark.parametrize("name", ["Shop, Inc.", "दुकान", "A\r\nX-Added: 1", "🏏" * 300])
def test_a_name_stays_a_name(name):
    mail = parsed(sender=f'"{name}" <a@x.test>', reply_to=f'"{name}" <b@x.test>')

    [sender], [reply_to] = mail["From"].addresses, mail["Reply-To"].addresses
    assert (sender.addr_spec, reply_to.addr_spec) == ("a@x.test", "b@x.test")
    # This parser puts a space between encoded words, which RFC 2047 says to leave out.
    assert sender.display_name.replace(" ", "") == "".join(name[:120].split())


@pytest.mark.parametrize(
    "name", ["a.csv", 'a"; b=".csv', "चालान.pdf", "a\r\nX-Added: 1", "🏏" * 255]
)
def test_a_filename_stays_a_filename(name):
    [attached] = parsed(Attachment(name, "text/csv", b"a\n.\r\n--=_mixed--")).iter_attachments()

    assert attached.get_filename() == name.replace("\r\n", " ")
    assert attached.get_payload(decode=True) == b"a\n.\r\n--=_mixed--"


@pytest.mark.parametrize(
    ("given", "sent", "charset"),
    [
        ("text/csv; charset=UTF-8", "text/csv", "utf-8"),
        ("text/csv\r\nX-Added: 1", "application/octet-stream", None),
        ("multipart/mixed", "application/octet-stream", None),
    ],
)
def test_an_attachments_type(given, sent, charset):
    mail = parsed(Attachment("a", given, b""), PDF, html="<p>Hi</p>")

    first, second = mail.iter_attachments()
    assert (first.get_content_type(), first.get_content_charset()) == (sent, charset)
    assert (second.get_content(), mail.get_body().get_content()) == (PDF.content, "<p>Hi</p>")


def test_the_largest_attachment_arrives_whole(adapter, send, sandbox):
    content = bytes(range(256)) * 40_960
    send(adapter("mail"), ANN, attachments=(PDF._replace(content=content),))

    [attached] = sandbox.messages()[0]["attachments"]
    assert (attached["size"], attached["sha256"]) == (10 << 20, hashlib.sha256(content).hexdigest())
