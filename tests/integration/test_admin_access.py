"""What holds for every page and button of every app."""

from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.db import connection
from django.db.models import F
from django.test import Client
from django.test.utils import CaptureQueriesContext

from notifier.admin import groups
from notifier.admin.base import LargeTableAdmin
from notifier.models import NotificationType
from notifier.models.staff import LoginAttempt
from notifier.people import suppressions
from tests.harness.staff import PASSWORD, member_of, staff_client, text_of
from tests.harness.trouble import dead_letter

GROUPS = {groups.SUPPORT, groups.MARKETING, groups.ON_CALL}
PAGES = admin.site._registry
OWNERS = {
    "recipient": groups.SUPPORT,
    "notification": groups.SUPPORT,
    "suppression": groups.SUPPORT,
    "campaign": groups.MARKETING,
    "recipientlist": groups.MARKETING,
    **dict.fromkeys(
        [
            "account",
            "deadletter",
            "notificationtype",
            "templateversion",
            "caller",
            "apikey",
            "match",
            "broadcast",
        ],
        groups.ON_CALL,
    ),
}


def list_url(model):
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


def log_in(user, password, **extra):
    client = Client(**extra)
    response = client.post("/admin/login/", {"username": user.username, "password": password})
    return "in" if response.status_code == 302 else text_of(response)


@pytest.mark.parametrize("group", sorted(GROUPS))
def test_each_group_is_refused_the_others_actions(group):
    client, refused = staff_client(group), 0
    for model, pages in PAGES.items():
        if OWNERS.get(model._meta.model_name, group) == group:
            continue
        urls = [pages.url(name, 1) for name in pages.buttons] + [f"{list_url(model)}add/"]
        for url in urls:
            assert (client.get(url).status_code, client.post(url).status_code) == (403, 403), url
            refused += 1
    assert refused >= 9


@pytest.mark.parametrize("group", sorted(GROUPS))
def test_the_sidebar_offers_a_group_exactly_what_it_may_open(group, sandbox):
    client = staff_client(group)
    sections = client.get("/admin/").context["sidebar_navigation"]
    offered = {item["link"] for section in sections for item in section["items"]}
    for model in PAGES:
        status = client.get(list_url(model)).status_code
        assert status == 200 if list_url(model) in offered else status in (200, 403)
        owner = OWNERS.get(model._meta.model_name)
        if owner and model._meta.app_label == "notifier":
            assert status == (200 if owner == group else 403), model
    assert client.get("/admin/auth/user/").status_code == 403


def test_a_button_needs_a_post_with_its_token_and_returns_only_to_this_site():
    client = staff_client(groups.ON_CALL)
    NotificationType.objects.update(paused=True)
    type = NotificationType.objects.first()
    url = f"{list_url(NotificationType)}{type.pk}/"
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(client.user)

    assert client.get(f"{url}resume/").status_code == 405
    assert strict.post(f"{url}resume/").status_code == 403
    assert Client().post(f"{url}resume/").url.startswith("/admin/login/")
    assert not NotificationType.objects.filter(paused=False).exists()
    assert client.post(f"{url}resume/", {"next": "//elsewhere.example/"}).url == f"{url}change/"
    record = text_of(staff_client().get("/admin/admin/logentry/"))
    assert f"{client.user} Notification type {type} Resume:" in record


def test_every_list_and_page_opens_and_no_large_table_is_counted(api, workers, sandbox):
    user, _, _ = dead_letter(api, workers, sandbox)
    api.prefer(user, "weekly_digest", "email", False)
    workers.finish(api, api.notify(user, "order_shipped", {"orderId": "1"}))
    api.notify(user, "order_shipped", {"orderId": "2"})
    api.schedule(api.match([user["userId"]]), 1000)
    workers.run_until(lambda: apps.get_model("notifier.Chunk").objects.exists())
    suppressions.note_complaint(user["email"])
    root = staff_client()

    for model, pages in PAGES.items():
        with CaptureQueriesContext(connection) as queries:
            for query in ({}, {"q": user["email"]}):
                assert root.get(list_url(model), query, follow=True).status_code == 200, model
        if isinstance(pages, LargeTableAdmin):
            assert not [q for q in queries if "COUNT(*)" in q["sql"]], model
        if row := model.objects.last():
            response = root.get(f"{list_url(model)}{row.pk}/change/", follow=True)
            assert response.status_code == 200, model
            assert b'<select name="recipient"' not in response.content
        assert root.get(f"{list_url(model)}add/").status_code in (200, 403), model


def test_a_list_survives_nonsense_in_its_address():
    root = staff_client()
    for query in ({"q": "a\0"}, {"p": "9" * 20}, {"p": "x"}, {"o": "99"}):
        for url in ("/admin/notifier/address/", "/admin/notifier/notificationtype/"):
            assert root.get(url, query).status_code in (200, 302), (url, query)


def test_every_model_of_the_core_has_a_page():
    without = set(apps.get_app_config("notifier").get_models()) - set(PAGES)
    shown_with_their_owner = {"UploadPart", "RefusedRows", "Attachment"}
    shown_with_their_owner |= {
        "Digest",
        "DigestItem",
        "LastClick",
        "LastEvent",
        "FirstSend",
        "TriggeredMessage",
        "Withdrawal",
    }
    shown_by_the_doctor = {"Allowlist"}
    short_lived = {"Erasure", "Tombstone", "LimitCounter", "StandbyBucket"}
    assert {
        model.__name__ for model in without
    } == shown_with_their_owner | shown_by_the_doctor | short_lived


def test_migrating_again_keeps_what_an_operator_has_granted():
    support = Group.objects.get(name=groups.SUPPORT)
    extra = Permission.objects.get(codename="view_lease")
    support.permissions.add(extra)
    try:
        groups.install()
        assert extra in support.permissions.all()
    finally:
        support.permissions.remove(extra)


def test_five_wrong_passwords_lock_a_name_for_a_while_from_any_address():
    user, other = member_of(groups.SUPPORT), member_of(groups.SUPPORT)
    for number in range(5):
        assert "correct username" in log_in(user, "wrong", REMOTE_ADDR=f"127.0.0.{number + 2}")

    assert "Too many failed logins" in log_in(user, PASSWORD)
    assert log_in(other, PASSWORD) == "in"
    LoginAttempt.objects.update(made_at=F("made_at") - timedelta(minutes=5))
    assert [log_in(user, PASSWORD) for _ in range(6)] == ["in"] * 6


def test_one_address_cannot_try_many_names():
    user = member_of(groups.SUPPORT)
    LoginAttempt.objects.bulk_create(
        LoginAttempt(username=f"guess-{number}", address="127.0.0.1") for number in range(50)
    )
    assert "Too many failed logins" in log_in(user, PASSWORD)
    assert log_in(user, PASSWORD, REMOTE_ADDR="127.0.0.2") == "in"


@pytest.mark.parametrize(
    ("peer", "forwarded", "counted"),
    [
        ("10.0.0.2", "11.0.0.1", "11.0.0.1"),
        ("10.0.0.2", "11.0.0.9, 11.0.0.1, 10.0.0.3", "11.0.0.1"),
        ("10.0.0.2", "192.168.1.7", "192.168.1.7"),
        ("10.0.0.2", "not an address", "10.0.0.2"),
        ("11.0.0.1", "11.0.0.9", "11.0.0.1"),
    ],
)
def test_a_failed_login_counts_against_the_client_and_not_its_proxy(peer, forwarded, counted):
    log_in(member_of(groups.SUPPORT), "wrong", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)

    assert LoginAttempt.objects.get().address == counted


def test_a_new_member_of_staff_can_log_in_to_their_groups_pages():
    answers = {"username": "new", "password1": PASSWORD, "password2": PASSWORD}
    group = Group.objects.get(name=groups.SUPPORT)
    staff_client().post("/admin/auth/user/add/", answers | {"groups": [group.pk]})
    client = Client()
    front = client.post("/admin/login/", {"username": "new", "password": PASSWORD}, follow=True)
    assert "Did they get it?" in text_of(front)
    assert "Queues" not in text_of(front)
