import re
from datetime import UTC, datetime, timedelta

import pytest
from django.db import OperationalError, connection
from django.test import Client

from notifier.codes import Channel
from notifier.models import NotificationType, Pending
from notifier.people import suppressions, unsubscribe_links
from notifier.people.quiet_hours import QuietHours
from notifier.providers import mime
from tests.harness.api import outcomes
from tests.harness.staff import form_data

DIGEST = {"items": [{"title": "News", "url": "https://example.com/1"}]}
ONE_CLICK = "List-Unsubscribe=One-Click"
FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def user(api):
    return api.user()


@pytest.fixture
def digest(api, workers, user):
    return lambda: outcomes(workers.finish(api, api.notify(user, "weekly_digest", DIGEST)))


@pytest.fixture
def link(digest, sandbox):
    digest()
    return sandbox.messages()[0]["headers"]["List-Unsubscribe"].strip("<>")


@pytest.fixture
def visitor():
    return Client(enforce_csrf_checks=True)


def switched_off(api, user):
    in_effect = api.get(f"/users/{user['userId']}/preferences")
    return {(p["type"], p["channel"]) for p in in_effect if not p["enabled"]}


def test_only_bulk_email_carries_the_headers_each_on_one_line(
    api, workers, user, digest, settings, monkeypatch
):
    settings.NOTIFIER_PUBLIC_URL = f"https://{'long-' * 12}name.example/notifier"
    written, compose = [], mime.compose
    monkeypatch.setattr(mime, "compose", lambda *a: written.append(compose(*a)) or written[-1])
    digest()
    workers.finish(api, api.notify(user, "order_shipped", {"orderId": 1}, channels=["email"]))

    bulk, transactional = (mail.partition(b"\r\n\r\n")[0] for mail in written)
    url = re.escape(settings.NOTIFIER_PUBLIC_URL.encode()) + rb"/unsubscribe/[\w.-]+"
    assert re.search(rb"\r\nList-Unsubscribe: <" + url + rb">\r\n\S", bulk)
    assert b"\r\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\r\n" in bulk
    assert b"List-Unsubscribe" not in transactional


def test_a_scanner_that_follows_the_link_changes_nothing(api, user, link, visitor):
    answers = [visitor.head(link), visitor.get(link), visitor.get(f"{link}?{ONE_CLICK}")]

    assert [answer.status_code for answer in answers] == [200] * 3
    assert not answers[1].cookies
    assert user["email"] not in answers[1].text
    assert switched_off(api, user) == set()


@pytest.mark.parametrize(
    "body",
    [
        {"data": ONE_CLICK, "content_type": FORM},
        {"data": ONE_CLICK, "content_type": f"{FORM}; charset=iso-8859-1"},
        {"data": {"List-Unsubscribe": "One-Click"}},
        {"data": ONE_CLICK, "content_type": "multipart/form-data"},
    ],
    ids=["urlencoded", "latin-1", "multipart", "no boundary"],
)
def test_one_click_unsubscribes_once_without_login(api, user, link, digest, visitor, body):
    assert [visitor.post(link, **body).status_code for _ in range(2)] == [200, 200]

    [change] = api.get(f"/users/{user['userId']}")["preferenceChanges"]
    assert change["source"] == "One-click unsubscribe"
    assert switched_off(api, user) == {("weekly_digest", "email")}
    assert digest() == [("email", "skipped", "opted_out")]


def test_the_page_changes_only_what_the_person_changed(api, user, link, visitor):
    api.prefer(user, "marketing", "sms", False)
    page = visitor.get(link)
    api.prefer(user, "marketing", "push", False)
    form = form_data(page) | {"start:sms:marketing": "on", "start:sms:login_code": "on"}
    form["shown_on"] += " email:security_alert"
    del form["keep:email:order_shipped"]
    visitor.post(link, form | {"action": "save"})

    assert "login_code" not in page.text
    assert switched_off(api, user) == {("order_shipped", "email"), ("marketing", "push")}


def test_a_login_code_arrives_after_stopping_everything(api, workers, user, link, visitor):
    visitor.post(link, {"action": "all"})
    suppressions.note_complaint(user["email"])
    code = api.notify(user, "login_code", {"code": "123456"}, channels=["email"])

    assert {("marketing", "email"), ("weekly_digest", "email")} <= switched_off(api, user)
    assert outcomes(workers.finish(api, code)) == [("email", "sent", None)]


def test_importing_again_does_not_resubscribe(api, user, link, digest, visitor):
    visitor.post(link)
    file = f"userId,email\n{user['userId']},{user['email']}\n"
    api.call("POST", "/users/import", raw=file, content_type="text/csv")

    assert digest() == [("email", "skipped", "opted_out")]


def test_a_link_outlives_a_key_rotation(api, user, link, visitor, settings):
    old, settings.SECRET_KEY = settings.SECRET_KEY, "a new key"
    assert visitor.post(link).status_code == 404

    settings.SECRET_KEY_FALLBACKS = [old]
    assert visitor.post(f"{link}).").status_code == 200
    assert switched_off(api, user) == {("weekly_digest", "email")}


def test_an_altered_link_is_refused(api, user, link, visitor):
    altered = [link[:-3], link.replace("/unsubscribe/", "/unsubscribe/1"), f"{link}%00", f"{link}é"]

    assert {visitor.post(url).status_code for url in altered} == {404}
    assert switched_off(api, user) == set()


def test_a_link_that_has_lost_its_purpose_says_so(api, user, link, visitor):
    NotificationType.objects.filter(key="weekly_digest").update(mandatory=True)
    assert "cannot be switched off" in visitor.post(link).text

    api.call("DELETE", f"/users/{user['userId']}")
    assert "cannot be switched off" in visitor.post(link).text
    assert "have been removed" in visitor.post(unsubscribe_links.link(0, 1, Channel.PUSH)).text


def test_a_person_is_asked_to_try_again_while_the_database_is_away(link, visitor):
    def away(*_):
        raise OperationalError

    with connection.execute_wrapper(away):
        answers = [visitor.get(link), visitor.post(link)]

    assert [(a.status_code, "Please try again" in a.text) for a in answers] == [(503, True)] * 2


@pytest.mark.parametrize("whose", ["person", "site"])
def test_quiet_hours_hold_bulk_until_they_end_and_nothing_else(
    api, workers, sandbox, settings, whose
):
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    kathmandu = now + timedelta(hours=5, minutes=45)
    start, end = (f"{kathmandu + timedelta(hours=hours):%H:%M}" for hours in (-1, 2))
    own = {"quietHours": {"start": start, "end": end}} if whose == "person" else {}
    settings.NOTIFIER_QUIET_HOURS = None if own else QuietHours.parse(f"{start}-{end}")
    user = api.user(timezone="Asia/Kathmandu", **own)
    held = api.notify(user, "weekly_digest", DIGEST)
    workers.finish(api, api.notify(user, "order_shipped", {"orderId": 1}, channels=["email"]))
    workers.step()

    assert len(sandbox.messages()) == 1
    assert Pending.objects.get().due_at == now + timedelta(hours=2)

    api.call("PUT", f"/users/{user['userId']}", {"quietHours": {"start": end, "end": end}})
    workers.skip_waits()
    assert outcomes(workers.finish(api, held)) == [("email", "sent", None)]
