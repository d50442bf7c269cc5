"""Whatever goes wrong under /admin/ is a page with a way back."""

from unittest import mock

import pytest
from django.db import OperationalError
from django.test import Client

from notifier.errors import Conflict
from notifier.models import NotificationType
from notifier.monitoring import backlog
from tests.harness.staff import staff_client, text_of


def page_text(response, status):
    assert (response.status_code, response["Content-Type"]) == (status, "text/html; charset=utf-8")
    assert 'href="/admin/">Front page' in response.content.decode()
    return text_of(response)


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("/admin/nowhere/", 404, "Nothing is here"),
        ("/admin/notifier/templateversion/987654/change/", 404, "Nothing is here"),
        ("/admin/notifier/recipient/", 403, "This is not for your group"),
        ("/admin/notifier/notificationtype/1/resume/", 405, "only through its button"),
        ("/admin/notifier/deadletter/?detail=x", 400, "cannot be read"),
    ],
)
def test_an_error_is_a_page_with_the_sidebar_and_a_way_back(url, status, words):
    before = "http://testserver/admin/notifier/caller/"
    response = staff_client("On-call").get(url, HTTP_REFERER=before)

    assert words in page_text(response, status)
    assert "Dead letters" in text_of(response)
    assert f'href="{before}">Go back' in response.content.decode()


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (Conflict("busy", "It is <busy>."), 409, "It is <busy>."),
        (ZeroDivisionError("private"), 500, "Its log says why"),
        (OperationalError("private"), 500, "database does not answer"),
    ],
)
def test_a_refusal_gives_its_cause_and_a_crash_does_not(error, status, words):
    client = staff_client("On-call")
    client.raise_request_exception = False
    with mock.patch.object(backlog, "by_queue", side_effect=error):
        text = page_text(client.get("/admin/"), status)

    assert words in text
    assert "private" not in text


def test_a_form_from_an_earlier_login_says_that_it_has_expired():
    client = Client(enforce_csrf_checks=True)
    client.force_login(staff_client("On-call").user)
    url = f"/admin/notifier/notificationtype/{NotificationType.objects.first().pk}/pause/"

    assert "That form has expired" in page_text(client.post(url), 403)


def test_a_stranger_gets_a_page_without_the_sidebar_and_the_api_keeps_its_json():
    text = page_text(Client().get("/admin/", HTTP_HOST="not a host"), 400)

    assert "NOTIFIER_ALLOWED_HOSTS" in text
    assert Client().get("/nowhere").json()["code"] == "not_found"
