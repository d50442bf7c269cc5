"""Single sign-on, against a provider that others wrote."""

import socket
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client, RequestFactory
from django.utils import timezone

from config.login_settings import read_logins
from config.site import admission
from config.stack.ports import free_port
from notifier.monitoring.doctor import setup as doctor
from notifier.sign_on import provider
from tests.harness.identity_provider import running_identity_provider
from tests.harness.staff import PASSWORD, form_data, member_of, staff_client, text_of

SRE = "cn=sre,ou=groups"
PEOPLE, TYPES = "/admin/notifier/recipient/", "/admin/notifier/notificationtype/"


@pytest.fixture(scope="module")
def running():
    with running_identity_provider() as running:
        yield running


@pytest.fixture
def configure(running, settings, monkeypatch):
    def configure(**changes):
        for name, value in (running.settings | changes).items():
            monkeypatch.setenv(name, value)
        logins = read_logins()
        settings.NOTIFIER_OIDC, settings.NOTIFIER_PASSWORD_LOGIN = logins.sign_on, logins.passwords
        settings.AUTHENTICATION_BACKENDS = logins.backends

    return configure


@pytest.fixture
def idp(running, configure):
    configure()
    return running


@pytest.fixture
def silent_provider(configure):
    """Takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        configure(NOTIFIER_OIDC_ISSUER=f"http://127.0.0.1:{server.getsockname()[1]}")
        yield server


def is_in(browser):
    return browser.get("/admin/password_change/").status_code == 200


def press_the_button():
    return text_of(Client().post("/admin/sso/", follow=True))


def test_without_the_settings_there_are_only_passwords(client):
    page = client.get("/admin/login/")

    assert "password" in form_data(page)
    assert "single sign-on" not in text_of(page)
    assert client.post("/admin/sso/").status_code == 404
    assert client.get("/admin/sso/callback/").status_code == 404


def test_a_first_login_makes_an_account_and_ends_on_the_page_that_was_wanted(idp, client):
    login_page = client.get(f"{PEOPLE}?q=a", follow=True)
    assert "Continue with single sign-on" in text_of(login_page)
    assert "password" in form_data(login_page)

    wanted, groups = form_data(login_page)["next"], ["helpdesk", "Marketing"]
    page = idp.log_in(client, next=wanted, email="agent@example.com", groups=groups)

    assert (page.redirect_chain[0][0], page.status_code) == (f"{PEOPLE}?q=a", 200)
    user = User.objects.get()
    assert (user.username, user.identity.subject) == ("agent@example.com", "s-1")
    assert [group.name for group in user.groups.all()] == ["Support"]
    assert not user.has_usable_password()
    assert client.get(TYPES).status_code == 403


def test_a_login_begins_with_a_token_and_asks_for_proofs(idp, client):
    assert Client(enforce_csrf_checks=True).post("/admin/sso/").status_code == 403
    assert client.get("/admin/sso/").url.startswith("/admin/login/")
    asked = parse_qs(urlsplit(client.post("/admin/sso/").url).query)
    assert asked.keys() >= {"state", "nonce", "code_challenge"}
    assert asked["code_challenge_method"] == ["S256"]


@pytest.mark.parametrize("wanted", ["//elsewhere.example/", "https://elsewhere.example/", "x"])
def test_a_login_ends_only_on_this_site(idp, client, wanted):
    assert client.get(idp.callback_for(client, next=wanted, groups=["it"])).url == "/admin/"


def test_groups_follow_the_claim_in_every_session_and_changes_are_recorded(idp, client):
    idp.log_in(client, groups=["helpdesk", "it"])
    assert client.get("/admin/auth/user/").status_code == 200

    idp.log_in(Client(), groups=SRE)
    idp.log_in(Client(), groups=[SRE])
    statuses = [client.get(url).status_code for url in ("/admin/auth/user/", PEOPLE, TYPES)]
    assert statuses == [403, 403, 200]

    assert "has no access" in text_of(idp.log_in(Client(), groups=[]))
    idp.log_in(Client(), groups=["helpdesk"])
    assert not is_in(client)
    assert [entry.change_message for entry in LogEntry.objects.order_by("pk")] == [
        "Single sign-on changed their access from none to Support, superuser.",
        "Single sign-on changed their access from Support, superuser to On-call.",
        "Single sign-on changed their access from On-call to none.",
        "Single sign-on changed their access from none to Support.",
    ]


@pytest.mark.parametrize(
    ("claims", "why"),
    [
        ({"groups": ["Support", "superuser", {"a": 1}]}, "holds “Support”, “superuser”, and"),
        ({"groups": "helpdesk-alumni"}, "holds “helpdesk-alumni”, and"),
        ({"groups": [f"0760b6cf-{n}" for n in range(25)]}, "“0760b6cf-19” and 5 more"),
        ({"groups": {"names": ["helpdesk"]}}, "can name “groups.names”"),
        ({"roles": ["helpdesk"]}, "“preferred_username”, “roles”"),
        ({"_claim_names": {"groups": "src1"}}, "in so many groups"),
    ],
)
def test_someone_with_no_known_group_is_told_why_and_gets_no_account(idp, client, claims, why):
    page = text_of(idp.log_in(client, preferred_username="visitor", **claims))

    assert "visitor has no access to Notifier" in page
    assert why in page
    assert not User.objects.exists()


@pytest.mark.parametrize("verified", [True, False, "false", None])
def test_a_mailbox_gives_access_only_once_it_is_verified(idp, configure, client, verified):
    configure(NOTIFIER_OIDC_GROUPS_CLAIM="email", NOTIFIER_OIDC_GROUPS="superuser=it@example.com")

    page = idp.log_in(client, email="it@example.com", email_verified=verified)

    assert is_in(client) == User.objects.exists() == (verified is True)
    assert ("that your “email” is verified" in text_of(page)) == (verified is not True)


@pytest.mark.parametrize(
    ("name", "claims"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["helpdesk"]}}),
        ("https://example.com/groups", {"https://example.com/groups": ["helpdesk"]}),
    ],
)
def test_the_claim_may_be_a_path_or_have_dots_in_its_name(idp, configure, client, name, claims):
    configure(NOTIFIER_OIDC_GROUPS_CLAIM=name)
    idp.log_in(client, **claims)

    assert client.get(PEOPLE).status_code == 200


def test_the_clients_secret_is_form_encoded(idp, configure, client, monkeypatch):
    configure(NOTIFIER_OIDC_CLIENT_SECRET="a+b/c%41 é")
    headers, send = [], requests.Session.send

    def watch(session, request, **options):
        headers.append(request.headers.get("Authorization", ""))
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", watch)
    idp.log_in(client, groups=["it"])

    [basic] = (header.removeprefix("Basic ") for header in headers if header)
    assert b64decode(basic).endswith(b":a%2Bb%2Fc%2541%20%C3%A9")


def test_groups_that_the_id_token_leaves_out_come_from_the_user_info(idp, client, monkeypatch):
    in_id_token = "oidc_provider_mock._app.OpenIDCode.generate_user_info"
    monkeypatch.setattr(in_id_token, lambda _, user, scope: {"sub": user.sub})
    idp.log_in(client, groups=["helpdesk"])
    assert client.get(PEOPLE).status_code == 200

    monkeypatch.setattr(in_id_token, lambda _, user, scope: {"sub": "someone-else"})
    assert "about someone else" in text_of(idp.log_in(Client(), groups=["helpdesk"]))


def test_a_group_that_notifier_lacks_is_named_to_the_person_and_by_the_doctor(idp, configure):
    assert list(doctor.sign_on()) == []
    configure(NOTIFIER_OIDC_GROUPS="Suport=helpdesk", NOTIFIER_OIDC_GROUPS_CLAIM="roles")

    assert "gives you Suport, but" in text_of(idp.log_in(Client(), roles=["helpdesk"]))
    [finding] = doctor.sign_on()
    assert "gives Suport, but" in finding.fault


def test_an_account_belongs_to_a_subject_whatever_its_name_or_mailbox(idp):
    root = User.objects.create_superuser("root", "root@example.com", PASSWORD)

    def account(subject, name):
        claims = {"preferred_username": name, "email": root.email, "groups": ["helpdesk"]}
        return idp.log_in(Client(), subject, **claims).wsgi_request.user.username

    assert account("s-1", "root") == "root-2"
    assert account("s-2", "Root") == "Root-3"
    assert account("s-1", "renamed") == "root-2"
    assert account("s-3", "<b> \0" + "x" * 200) == "-b---" + "x" * 135


def test_another_issuer_inherits_neither_sessions_nor_accounts(idp, configure, client):
    idp.log_in(client, groups=["it"])
    with running_identity_provider() as other:
        configure(**other.settings)
        assert not is_in(client)
        other.log_in(Client(), groups=["helpdesk"])

    assert dict(User.objects.values_list("username", "is_superuser")) == {
        "s-1": True,
        "s-1-2": False,
    }


def test_a_superuser_ends_access_at_once_but_sets_no_group_or_password(idp, client):
    idp.log_in(client, groups=["helpdesk"])
    user, root = User.objects.get(), staff_client()
    url = f"/admin/auth/user/{user.pk}/"
    passwords = {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}

    refusal = root.post(f"{url}password/", passwords, follow=True)
    assert "only by single sign-on" in text_of(refusal)
    assert f"s-1 at {idp.url}" in text_of(refusal)
    answers = form_data(refusal) | {"is_superuser": "on"}
    del answers["is_active"]
    assert root.post(f"{url}change/", answers).status_code == 302

    assert not is_in(client)
    assert "has been made inactive" in text_of(idp.log_in(client, groups=["helpdesk"]))
    user.refresh_from_db()
    assert (user.is_active, user.is_superuser, user.has_usable_password()) == (False, False, False)


def test_a_session_has_a_fixed_end_and_logging_out_ends_it_sooner(idp, configure, client):
    configure(NOTIFIER_OIDC_SESSION_MINUTES="30")
    before = timezone.now()
    idp.log_in(client, groups=["helpdesk"])
    end = Session.objects.get().expire_date
    assert before <= end - timedelta(minutes=30) <= timezone.now()

    client.post("/admin/sso/")
    assert Session.objects.get().expire_date == end
    client.post("/admin/logout/")
    assert not is_in(client)


def test_a_callback_works_once_and_only_in_its_own_browser(idp, client):
    first = idp.callback_for(client, next=PEOPLE, groups=["it"])
    second_tab = idp.callback_for(client, next=TYPES, groups=["it"])

    assert "began in another browser" in text_of(Client().get(first, follow=True))
    assert [client.get(url).url for url in (first, first, second_tab)] == [PEOPLE, "/admin/", TYPES]
    assert is_in(client)
    client.post("/admin/logout/")
    assert "That login is over" in text_of(client.get(first, follow=True))
    assert not is_in(client)


def test_the_providers_refusal_is_shown_and_the_wanted_page_is_kept(idp, configure, client):
    assert "refused the login" in text_of(idp.log_in(client, form={"action": "deny"}))

    callback = idp.callback_for(client, next=PEOPLE)
    page = client.get(f"{callback}&error=access_denied&error_description=<b>No</b>", follow=True)
    assert "access_denied: <b>No</b>" in text_of(page)
    assert form_data(page)["next"] == PEOPLE

    configure(NOTIFIER_OIDC_CLIENT_SECRET="mistyped")
    assert "invalid_client" in text_of(idp.log_in(client, groups=["it"]))
    assert not is_in(client)


@pytest.mark.parametrize(
    "claim", [{"aud": "another-app"}, {"iss": "http://localhost:1"}, {"nonce": "old"}, {"exp": 1}]
)
def test_a_token_that_is_not_for_this_login_is_refused(idp, client, claim):
    assert "did not confirm the login" in text_of(idp.log_in(client, groups=["it"], **claim))
    assert not User.objects.exists()


def test_turning_passwords_off_closes_every_road_that_uses_one(idp, configure, client):
    user, earlier = member_of(), Client()
    credentials = {"username": user.username, "password": PASSWORD}
    earlier.post("/admin/login/", credentials)
    upload = RequestFactory().post("/admin/", HTTP_COOKIE=earlier.cookies.output([], "", ";"))
    idp.log_in(client, groups=["it"])
    assert is_in(earlier)
    assert admission.admit(upload.environ).known

    configure(NOTIFIER_PASSWORD_LOGIN="false")

    assert not is_in(earlier)
    assert not admission.admit(upload.environ).known
    page = earlier.post("/admin/login/", credentials, follow=True)
    assert "Passwords are turned off" in text_of(page)
    assert "Continue with single sign-on" in text_of(page)
    assert "password" not in form_data(page)
    assert not earlier.login(**credentials)
    assert client.get("/admin/auth/user/add/").status_code == 403
    refusal = client.get(f"/admin/auth/user/{user.pk}/password/", follow=True)
    assert "is a password account, but staff now log in only by single sign-on" in text_of(refusal)
    assert "Passwords are off" in text_of(client.get("/admin/auth/user/add/"))
    assert "no password here" in text_of(client.get("/admin/password_change/"))


def test_a_provider_that_is_down_is_named_by_the_page_and_the_doctor(configure):
    issuer = f"http://127.0.0.1:{free_port()}"
    configure(NOTIFIER_OIDC_ISSUER=issuer)
    cause = f"The identity provider at {issuer} cannot be reached."

    assert cause in press_the_button()
    assert [finding.fault for finding in doctor.sign_on()] == [cause]


def test_a_provider_that_stops_in_mid_login_ends_no_session(configure, client):
    latecomer = Client()
    with running_identity_provider() as idp:
        configure(**idp.settings)
        idp.log_in(client, groups=["it"])
        callback = idp.callback_for(latecomer, groups=["it"])

    assert "cannot be reached" in text_of(latecomer.get(callback, follow=True))
    assert is_in(client)


def test_a_mistyped_issuer_shows_the_providers_answer(idp, configure):
    configure(NOTIFIER_OIDC_ISSUER=f"{idp.url}/realms/none")

    assert "answered with an error: 404" in press_the_button()


def test_a_silent_provider_is_given_up_on(silent_provider, monkeypatch):
    monkeypatch.setattr(provider, "TIMEOUT_SECONDS", 0.1)

    assert "did not answer within 0.1 seconds" in press_the_button()


def test_a_slow_provider_holds_two_threads_at_most(silent_provider, monkeypatch):
    monkeypatch.setattr(provider, "TIMEOUT_SECONDS", 60)
    with ThreadPoolExecutor() as threads:
        waiting = [threads.submit(provider.check) for _ in range(2)]
        with silent_provider.accept()[0], silent_provider.accept()[0]:
            assert "still busy with other logins" in press_the_button()

    assert ["cannot be reached" in str(call.exception()) for call in waiting] == [True, True]
