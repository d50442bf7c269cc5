"""A form or a question acts only on the version that it showed."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.db import connection, transaction

from matches.models import Match
from notifier.models import Caller, NotificationType
from tests.harness.staff import form_data, said, staff_client, text_of
from tests.harness.waiting import wait_until


@pytest.fixture
def on_call():
    return staff_client("On-call")


def type_url(key, view="change"):
    return f"/admin/notifier/notificationtype/{NotificationType.objects.get(key=key).pk}/{view}/"


def waiting_for_locks():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


def test_the_older_of_two_forms_saves_nothing_keeps_its_text_and_says_what_changed(api, on_call):
    url = type_url("login_code")
    opened = form_data(on_call.get(url))
    on_call.post(url, opened | {"templates-0-sms-body": "<b>{{ code }}", "max_attempts": "3"})
    theirs = api.get("/types/login_code")

    refusal = on_call.post(url, opened | {"ttl_seconds": "77"})

    assert api.get("/types/login_code") == theirs
    assert "now <b>{{ code }}" in text_of(refusal)
    assert f"Attempts: was {opened['max_attempts']} , now 3" in text_of(refusal)
    assert "Lifetime in seconds: was" not in text_of(refusal)
    assert on_call.post(url, form_data(refusal)).status_code == 302
    assert api.get("/types/login_code")["ttlSeconds"] == 77


def test_of_two_saves_at_once_only_one_passes(api, on_call):
    url = type_url("login_code")
    opened = form_data(on_call.get(url))

    def save(client, attempts):
        try:
            return client.post(url, opened | {"max_attempts": attempts}).status_code
        finally:
            connection.close()

    clients = [on_call, staff_client("On-call")]
    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            NotificationType.objects.select_for_update().get(key="login_code")
            statuses = pool.map(save, clients, ["11", "12"])
            wait_until(lambda: waiting_for_locks() == 2)
        assert sorted(statuses) == [200, 302]


def test_a_long_text_travels_as_a_hash_and_its_change_is_still_seen(api, on_call):
    key = api.define(["sms"], templates={"en": {"sms": {"body": "a" * 300}}})
    opened = form_data(on_call.get(type_url(key)))
    on_call.post(type_url(key), opened | {"templates-0-sms-body": "a" * 299 + "b"})

    refusal = text_of(on_call.post(type_url(key), opened))

    assert "a" * 300 not in opened["version"]
    assert f"en sms body: now {'a' * 299}b" in refusal


@pytest.mark.parametrize("version", ["", "[1]", '{"Attempts": {"a": 1}}', "[" * 5000])
def test_a_version_that_cannot_be_read_saves_nothing(api, on_call, version):
    url = type_url("login_code")
    changes = {"version": version, "max_attempts": "3"}

    assert "Nothing was done" in text_of(on_call.post(url, form_data(on_call.get(url)) | changes))


def test_a_question_is_asked_again_if_its_form_would_now_start_otherwise(api, on_call):
    key = api.match([])
    api.schedule(key, 7200)
    url = f"/admin/matches/match/{Match.objects.get().pk}/move/"
    opened = form_data(on_call.get(url))
    api.schedule(key, 90_000)
    theirs = Match.objects.get().starts_at

    refusal = on_call.post(url, opened | {"starts_at": ""})

    assert Match.objects.get().starts_at == theirs
    assert "New start (UTC): was" in text_of(refusal)
    assert not LogEntry.objects.exists()
    assert said(on_call.post(url, form_data(refusal))) == ["Delayed, with no time."]


def test_every_edit_form_has_a_version_and_saving_it_untouched_saves_nothing(api, sandbox):
    root, forms = staff_client(), 0
    Caller.objects.get_or_create(name="shop")
    api.call("PUT", "/layouts/frame", {"source": "a\r\n{% block content %}{% endblock %}\n"})
    root.get("/admin/notifier/account/")
    for model, pages in admin.site._registry.items():
        page = (row := model.objects.first()) and root.get(pages.url("change", row.pk))
        if page and b'name="_save"' in page.content and model._meta.app_label == "notifier":
            given = form_data(page)
            assert "version" in given, model
            response = root.post(page.wsgi_request.path, given, follow=True)
            assert "Nothing was changed" in text_of(response), model
            forms += 1
    assert forms >= 4
    assert not LogEntry.objects.exists()


def test_a_staff_form_has_a_version_that_holds_no_password():
    root = staff_client()
    given = form_data(root.get(f"/admin/auth/user/{root.user.pk}/change/"))

    assert root.user.username in given["version"]
    assert root.user.password[-20:] not in given["version"]


@pytest.mark.parametrize("view", ["issue-key", "replace-secret"])
def test_reloading_the_page_with_a_new_secret_makes_no_other(on_call, view):
    caller = Caller.objects.create(name="shop")
    url = f"/admin/notifier/caller/{caller.pk}/{view}/"
    answer = form_data(on_call.get(url)) | {"scopes": ["send"]}
    secret = on_call.post(url, answer).context["secret"]
    before = Caller.objects.values_list("callback_secret", "keys").get(pk=caller.pk)

    reloaded = on_call.post(url, answer)

    assert "Nothing was done" in text_of(reloaded)
    assert secret not in reloaded.content.decode()
    assert Caller.objects.values_list("callback_secret", "keys").get(pk=caller.pk) == before


def test_restoring_asks_again_if_there_is_a_newer_version_to_replace(api, on_call):
    def reword(text):
        url = type_url("login_code")
        on_call.post(url, form_data(on_call.get(url)) | {"templates-0-sms-body": text})

    version = NotificationType.objects.get(key="login_code").template_version_id
    url = f"/admin/notifier/templateversion/{version}/"
    reword("Second {{ code }}")
    answer = form_data(on_call.get(f"{url}restore/"))
    reword("Third {{ code }}")

    assert "Version in use: was 2 , now 3" in text_of(on_call.post(f"{url}restore/", answer))
    assert api.get("/types/login_code")["version"] == 3


@pytest.mark.parametrize("changes", [{}, {"max_attempts": "3"}])
def test_what_typing_cannot_express_survives_a_save(api, on_call, changes):
    push = {"title": "T", "body": "\nB\r\n", "data": {"note": " a\nb = c ", "pad": "  "}}
    key = api.define(templates={"en": {"push": push}}, labels={"en": "One = two\nes = Dos"})
    before = api.get(f"/types/{key}")
    given = form_data(on_call.get(type_url(key))) | changes
    as_browsers_send = {
        name: re.sub(r"\r?\n", "\r\n", value) if isinstance(value, str) else value
        for name, value in given.items()
    }

    assert on_call.post(type_url(key), as_browsers_send).status_code == 302
    assert api.get(f"/types/{key}") == before | ({"maxAttempts": 3} if changes else {})
