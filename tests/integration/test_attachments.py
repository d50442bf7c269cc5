import base64
from hashlib import sha256

import pytest

from notifier import cleanup
from notifier.admin.support import resending
from notifier.models import Attachment, Notification, Recipient
from notifier.notifications import person_export
from notifier.sending import dispatch, drain, recorder

PDF = b"%PDF-1.7\n\x00\xff\r\n.\r\n"


def file(content=PDF, **more):
    encoded = base64.encodebytes(content).decode()
    return {
        "filename": "fatura nº 7.pdf",
        "contentType": "application/pdf",
        "content": encoded,
    } | more


@pytest.fixture
def ask(api):
    user, type = api.user(), api.define(["email", "push"], retrySeconds=0.01)
    body = {"userId": user["userId"], "type": type, "idempotencyKey": "1", "attachments": [file()]}
    return lambda **more: api.request("POST", "/notifications", body | more)


def mailed(sandbox):
    return [
        [(a["filename"], a["sha256"]) for a in m["attachments"]]
        for m in sandbox.messages(provider="smtp")
    ]


def test_it_is_stored_once_for_retries_repeats_and_the_export(api, workers, sandbox, ask):
    sandbox.switch("smtp", fault="error", faultCalls=1)
    [id] = {ask().json()["notificationId"] for _ in range(2)}
    workers.finish(api, id)

    assert mailed(sandbox) == [[("fatura nº 7.pdf", sha256(PDF).hexdigest())]]
    assert Attachment.objects.count() == 1
    [exported] = person_export.export(Recipient.objects.get())["notifications"][0]["attachments"]
    assert base64.b64decode(exported["content"]) == PDF
    assert ask(attachments=[file(b"another")]).json()["code"] == "idempotency_conflict"


def test_supports_copy_has_it_too(api, workers, sandbox, ask):
    workers.finish(api, ask(locale="pt_br").json()["notificationId"])
    assert resending.resend(Notification.objects.get(), seen=0)
    workers.run_until(lambda: len(mailed(sandbox)) == 2)

    assert mailed(sandbox)[0] == mailed(sandbox)[1]
    assert list(Notification.objects.values_list("locale", flat=True)) == ["pt-BR"] * 2


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"attachments": [file(filename="a\r\nBcc: x")]}, "attachments[0].filename"),
        ({"attachments": [file(filename="../a")]}, "attachments[0].filename"),
        ({"attachments": [file(contentType="pdf")]}, "attachments[0].contentType"),
        ({"attachments": [file() | {"content": "not base64!"}]}, "attachments[0].content"),
        ({"attachments": [file(b"")]}, "attachments[0].content"),
        ({"attachments": [file(bytes(5 << 20)), file(bytes((5 << 20) + 1))]}, "attachments"),
        ({"channels": ["push"]}, "attachments"),
    ],
)
def test_a_bad_one_is_refused_by_name(ask, change, field):
    answer = ask(**change)

    assert (answer.status_code, answer.json()["field"]) == (422, field)
    assert not Notification.objects.exists()


@pytest.mark.parametrize("how", ["erasure", "secret", "retention"])
def test_it_goes_when_the_content_does(api, workers, ask, how):
    more = {"type": api.define(["email"], secret=True)} if how == "secret" else {}
    ended = workers.finish(api, ask(**more).json()["notificationId"])
    if how == "erasure":
        api.call("DELETE", f"/users/{ended['userId']}")
    elif how == "retention":
        assert cleanup.run()
        assert Attachment.objects.exists()
        Notification.objects.update(data=None)
        assert cleanup.run()

    assert not Attachment.objects.exists()


def test_a_batch_loads_only_so_much(workers, sandbox, ask, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_FILE_BYTES", 2 * len(PDF))
    for number in range(5):
        ask(idempotencyKey=number, channels=["email"])
    workers.tick()
    drain.drain("transactional.email")
    assert recorder.get().flush(30)

    assert len(mailed(sandbox)) == 2
    workers.run_until(lambda: len(mailed(sandbox)) == 5)


def test_a_send_can_name_its_locale(api, workers, sandbox):
    templates = {locale: {"sms": {"body": locale}} for locale in ("en", "pt", "de")}
    type = api.define(["sms"], templates=templates)
    workers.finish(api, api.notify(api.user(locale="de"), type, locale="pt-BR"))

    assert [message["body"] for message in sandbox.messages()] == ["pt"]


def test_real_names_types_and_inline_images_are_sent(api, workers, sandbox):
    email = {"subject": "Ticket", "markdown": "![Your ticket](cid:qr)"}
    type = api.define(["email"], templates={"en": {"email": email}})
    files = [
        file(filename="qr.png", contentType="image/png", contentId="qr"),
        file(filename="Screenshot at 9.41\u202fAM.png", contentType="image/png"),
        file(filename="a.ics", contentType='text/calendar; charset="utf-8"; method=REQUEST'),
    ]
    workers.finish(api, api.notify(api.user(), type, attachments=files))

    [mail] = sandbox.messages()
    assert 'src="cid:qr"' in mail["html"]
    got = [(file["filename"], file.get("contentId")) for file in mail["attachments"]]
    assert got == [(file["filename"], file.get("contentId")) for file in files]
