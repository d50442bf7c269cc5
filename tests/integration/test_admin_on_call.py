import re
from unittest import mock

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext
from redis import RedisError

from notifier import accounts
from notifier.api import api_keys
from notifier.codes import Priority
from notifier.models import Account, ApiKey, Caller, DeadLetter, NotificationType
from notifier.runtime import redis_client
from notifier.sending.latency import add as add_latencies
from tests.harness.api import Api
from tests.harness.staff import form_data, said, staff_client, text_of
from tests.harness.trouble import dead_letter

LETTERS = "/admin/notifier/deadletter/"
TYPES = "/admin/notifier/notificationtype/"


@pytest.fixture
def on_call():
    return staff_client("On-call")


def type_url(key, view="change"):
    return f"{TYPES}{NotificationType.objects.get(key=key).pk}/{view}/"


def edit(client, url, changes):
    return client.post(url, form_data(client.get(url)) | changes)


def test_front_page_shows_backlog_latency_accounts_and_trouble(api, workers, sandbox, on_call):
    dead_letter(api, workers, sandbox)
    dead_letter(api, workers, sandbox, fault="take_and_drop")
    workers.tick()
    add_latencies(Priority.CRITICAL, [0.2])
    for _ in range(3):
        api.notify(api.user(), "login_code", {"code": "1"})

    with CaptureQueriesContext(connection) as queries:
        text = text_of(on_call.get("/admin/"))

    for words in [
        *["critical.sms 3", "200 ms Login codes, median", "1 Dead letters", "1 Unknown outcomes"],
        *["sms-main SMS, twilio Working", "s Since the last tick"],
    ]:
        assert words in text
    assert len(queries) <= 25
    assert not [
        query for query in queries if re.search(r"notifier_delivery(?!event)", query["sql"])
    ]


def test_front_page_works_while_redis_is_away(sandbox, on_call):
    with mock.patch.object(redis_client, "client", side_effect=RedisError):
        text = text_of(on_call.get("/admin/"))
    assert "Redis does not answer" in text
    assert "bulk.email 0" in text


def test_a_disabled_account_sends_nothing_until_it_is_enabled(api, workers, sandbox, on_call):
    url = f"/admin/notifier/account/{accounts.named('android').id}/"
    on_call.post(f"{url}disable/")
    accounts.forget()
    user = api.user()
    notification_id = api.notify(user, api.define())
    workers.step()
    assert sandbox.messages(user["token"]) == []

    on_call.post(f"{url}enable/")
    assert workers.finish(api, notification_id)["status"] == "sent"


def test_a_rate_can_be_changed_but_not_to_nonsense(sandbox, on_call):
    url = f"/admin/notifier/account/{accounts.named('sms-main').id}/change/"
    for rate in ("0", "-1", "nan", "inf"):
        assert edit(on_call, url, {"rate": rate}).status_code == 200
    edit(on_call, url, {"rate": "25"})
    assert Account.objects.get(name="sms-main").rate == 25
    assert LogEntry.objects.get().change_message == "Set rate to 25.0."


def test_saving_a_rate_from_a_stale_page_leaves_the_account_disabled(sandbox, on_call):
    url = f"/admin/notifier/account/{accounts.named('sms-main').id}/"
    stale = form_data(on_call.get(f"{url}change/"))
    on_call.post(f"{url}disable/")
    on_call.post(f"{url}change/", stale | {"rate": "25"})
    assert Account.objects.values_list("disabled", "rate").get(name="sms-main") == (True, 25)


def test_a_paused_type_waits_and_goes_out_on_resume(api, workers, sandbox, on_call):
    user, key = api.user(), api.define()
    on_call.post(type_url(key, "pause"))
    edit(on_call, type_url(key), {"max_attempts": "3"})
    notification_id = api.notify(user, key)
    workers.step()
    assert sandbox.messages(user["token"]) == []
    assert f"{key} is paused: nothing" in text_of(on_call.get("/admin/"))

    on_call.post(type_url(key, "resume"))
    assert workers.finish(api, notification_id)["status"] == "sent"


def test_replaying_the_whole_list_copies_nothing_that_may_have_arrived(
    api, workers, sandbox, on_call
):
    _, failed_id, failed = dead_letter(api, workers, sandbox)
    user, unknown_id, unknown = dead_letter(api, workers, sandbox, fault="take_and_drop")

    response = on_call.post(
        LETTERS, {"action": "replay", "_selected_action": [failed.pk, unknown.pk]}
    )

    assert len(said(response)) == 2
    assert workers.finish(api, failed_id)["status"] == "sent"
    assert len(sandbox.messages(user["token"])) == 1
    on_call.post(f"{LETTERS}{unknown.pk}/settle/", {"arrived": "yes"})
    assert api.notification(unknown_id)["status"] == "delivered"
    assert not DeadLetter.objects.exists()


def test_a_discarded_letter_is_not_sent_and_the_list_takes_no_query_a_row(
    api, workers, sandbox, on_call
):
    def queries():
        with CaptureQueriesContext(connection) as made:
            on_call.get(LETTERS, {"outcome": "failed"})
        return len(made)

    _, notification_id, letter = dead_letter(api, workers, sandbox)
    for_one = queries()
    dead_letter(api, workers, sandbox)
    assert queries() == for_one <= 12

    on_call.post(f"{LETTERS}{letter.pk}/discard/")
    assert "no longer there" in text_of(on_call.post(f"{LETTERS}{letter.pk}/replay/", follow=True))
    assert workers.finish(api, notification_id)["status"] == "failed"


def test_an_issued_key_is_shown_once_and_works_until_it_is_revoked(on_call):
    callers = "/admin/notifier/caller/"
    assert (
        on_call.post(f"{callers}add/", {"name": "shop", "callback_url": "ftp://x"}).status_code
        == 200
    )
    on_call.post(f"{callers}add/", {"name": "shop", "callback_url": "http://127.0.0.1:1/hook"})
    url = f"{callers}{Caller.objects.get(callback_url='http://127.0.0.1:1/hook').pk}/"

    secret = on_call.post(f"{url}issue-key/", {"scopes": ["types"]}).context["secret"]

    assert Api(secret).request("GET", "/types/login_code").status_code == 200
    assert Api(secret).request("GET", "/users/1").status_code == 403
    assert secret not in text_of(on_call.get(f"{url}change/")) + str(LogEntry.objects.values())
    on_call.post(f"/admin/notifier/apikey/{ApiKey.objects.get().pk}/revoke/")
    assert api_keys.find(secret) is None

    before = on_call.post(f"{url}show-secret/").context["secret"]
    after = on_call.post(f"{url}replace-secret/").context["secret"]
    assert before != after == Caller.objects.get().callback_secret


def test_saving_a_type_unchanged_changes_nothing(api, on_call):
    api.define(["sms", "email"], channelMode="first")
    for type in NotificationType.objects.all():
        before = api.get(f"/types/{type.key}")
        assert edit(on_call, type_url(type.key), {}).status_code == 302, type.key
        assert api.get(f"/types/{type.key}") == before


def test_an_edit_is_a_new_version_and_the_old_one_can_be_restored(api, on_call):
    before = api.get("/types/login_code")
    added = {"templates-1-locale": "pt_br", "templates-1-sms-body": "Código: {{ code }}"}
    edit(on_call, type_url("login_code"), added)

    after = api.get("/types/login_code")
    assert after["templates"] == before["templates"] | {
        "pt-BR": {"sms": {"body": "Código: {{ code }}"}}
    }
    first, second = NotificationType.objects.get(key="login_code").versions.order_by("id")
    assert second.author == on_call.user.username

    on_call.post(f"/admin/notifier/templateversion/{first.pk}/restore/")
    assert api.get("/types/login_code") == before | {"version": 3}


def test_a_new_type_needs_only_a_key_a_channel_and_its_words(api, on_call):
    answers = {"key": "welcome", "channels": ["3"], "templates-0-sms-body": "Welcome"}
    assert edit(on_call, f"{TYPES}add/", answers).status_code == 302
    assert api.get("/types/welcome")["templates"] == {"en": {"sms": {"body": "Welcome"}}}
    assert "already exists" in text_of(edit(on_call, f"{TYPES}add/", answers))
    assert "letters, digits" in text_of(edit(on_call, f"{TYPES}add/", answers | {"key": "a b"}))


def test_a_bad_type_is_refused_with_its_cause_and_keeps_what_was_typed(api, on_call):
    for changes, cause in [
        ({"templates-0-sms-body": "ok\n{% if %}"}, "en sms body: Line 2"),
        ({"templates-0-sms-body": ""}, "needs a template in en"),
        ({"templates-0-sms-body": "a\0b"}, "en sms body"),
        ({"templates-0-push-body": "x", "templates-0-push-data": "from = x"}, "reserve this key"),
        ({"templates-1-locale": "en", "templates-1-sms-body": "x"}, "a code of its own"),
        ({"fallback_after_seconds": "60"}, "less than the lifetime"),
        ({"fallback_after_seconds": ""}, "both of the pair"),
        ({"max_attempts": "0"}, "greater than or equal to 1"),
    ]:
        response = edit(on_call, type_url("login_code"), changes)
        assert cause in text_of(response), changes
        assert form_data(response).items() >= {(name, value) for name, value in changes.items()}
    assert api.get("/types/login_code")["version"] == 1


def test_preview_counts_segments_names_missing_values_and_cages_html(on_call):
    typed = {
        "t-sms-body": "{{ user.name }}" + "a" * 158,
        "t-push-body": "{{ other }}",
        "t-email-text": "x",
        "t-email-html": '"><script>alert(1)</script>',
    }
    shown = on_call.post(
        "/admin/preview/", typed | {"block": "t", "examples": "user.name = Al€"}
    ).json()
    assert "2 segments" in shown["sms"]
    assert "`other` is missing" in shown["push"]
    assert " sandbox " in shown["email"]
    assert "<script" not in shown["email"]
