"""Signing in by XOAUTH2, against a scripted token endpoint and a mail server that needs TLS."""

import asyncio
import base64
import ssl
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.core.exceptions import ImproperlyConfigured

from config.stack.ports import free_port
from notifier.providers import smtp_oauth
from notifier.providers.options import Options
from tests.harness.receiver import DROP, HANG

ANN, MAILBOX = "ann@example.com", "hello@example.com"
APP = {"tenant_id": "example.com", "client_id": "app", "client_secret": "s3&cret"}


class Exchange:
    """Takes one mail on each connection, so that each mail has to sign in."""

    def __init__(self):
        self.logins, self.mails, self.refused = [], [], set()

    async def auth_XOAUTH2(self, server, arguments):
        user, bearer, *_ = base64.b64decode(arguments[1]).decode().split("\1")
        token = bearer.removeprefix("auth=Bearer ")
        self.logins.append((user.removeprefix("user="), token))
        refusal = "535 5.7.3 Authentication unsuccessful" if token in self.refused else None
        return AuthResult(success=not refusal, handled=False, message=refusal)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if hasattr(session, "used"):
            return "421 4.7.0 Session expired"
        session.used, envelope.mail_from = True, address
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails += envelope.rcpt_tos
        return "250 OK"


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=mail"), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    path = tmp_path / "mail.pem"
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(signed.public_bytes(Encoding.PEM) + private)
    return path


@pytest.fixture
def exchange(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)
    handler = Exchange()
    handler.port = free_port()
    strict = {"tls_context": context, "require_starttls": True, "auth_required": True}
    controller = Controller(handler, "127.0.0.1", handler.port, ready_timeout=60, **strict)
    controller.start()
    yield handler
    controller.stop()


@pytest.fixture
def provider(adapter, server, exchange, certificate):
    grant(server, "first")
    route = {"port": exchange.port, "tls": "starttls", "ca_file": str(certificate)}
    return adapter("mail", sender=MAILBOX, base_url=server.url, **route, **APP)


@pytest.fixture
def skip_to(monkeypatch):
    start = time.time()

    def skip(seconds):
        monkeypatch.setattr(smtp_oauth, "time", lambda: start + seconds)

    skip(0)
    return skip


def grant(server, token, status=200):
    server.answer(status, {"token_type": "Bearer", "expires_in": 3599, "access_token": token})


def test_a_token_is_kept_and_renewed_before_it_expires(provider, send, server, exchange, skip_to):
    for seconds in (0, 3000, 3400):
        skip_to(seconds)
        assert send(provider, ANN).result == "accepted"
        grant(server, "second")

    assert exchange.logins == [(MAILBOX, "first"), (MAILBOX, "first"), (MAILBOX, "second")]
    assert exchange.mails == [ANN] * 3
    assert [call.path for call in server.calls] == ["/example.com/oauth2/v2.0/token"] * 2
    assert server.calls[0].form == {
        "grant_type": "client_credentials",
        "client_id": "app",
        "client_secret": "s3&cret",
        "scope": "https://outlook.office365.com/.default",
    }


def test_a_token_serves_out_its_life_while_renewals_fail(provider, send, server, skip_to):
    send(provider, ANN)
    server.answer(503)

    skip_to(3400)
    assert send(provider, ANN).result == "accepted"
    skip_to(3600)
    assert send(provider, ANN).result == "retry"


def test_a_refused_token_is_the_accounts_fault_and_is_replaced(provider, send, server, exchange):
    exchange.refused.add("first")
    assert send(provider, ANN)[:2] == ("misconfigured", "535 5.7.3 Authentication unsuccessful")

    grant(server, "second")
    assert send(provider, ANN).result == "accepted"


@pytest.mark.parametrize(
    ("status", "body", "result", "words"),
    [
        (401, {"error_description": "AADSTS7000222: Expired"}, "misconfigured", "AADSTS7000222"),
        (400, {"error": "invalid_scope"}, "misconfigured", "400 invalid_scope"),
        (200, "<html>", "misconfigured", "The answer has none"),
        (429, "", "throttled", "429"),
        (500, "", "retry", "500"),
        (DROP, "", "retry", "The connection broke"),
    ],
)
def test_a_failed_exchange_names_its_cause_and_leaves_no_doubt(
    provider, send, server, exchange, status, body, result, words
):
    server.answer(status, body)
    outcome = send(provider, ANN)

    assert (outcome.result, outcome.maybe_taken, exchange.logins) == (result, False, [])
    assert outcome.detail.startswith("No access token")
    assert words in outcome.detail


def test_calls_share_one_exchange_which_blocks_nothing_and_outlives_a_cancelled_call(server):
    tokens = smtp_oauth.AccessTokens(Options("mail", APP | {"base_url": server.url, "timeout": 60}))
    grant(server, "first", HANG)

    async def ask_together():
        cancelled, *others = [asyncio.create_task(tokens.get()) for _ in range(4)]
        while not server.calls:
            await asyncio.sleep(0.01)
        cancelled.cancel()
        server.released.set()
        return await asyncio.gather(*others)

    assert (asyncio.run(ask_together()), len(server.calls)) == (["first"] * 3, 1)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"client_id": "app"}, "`tenant_id` is missing"),
        ({"tenant_id": "example.com", "client_id": "app"}, "`client_secret` is missing"),
        (APP | {"tenant_id": "https://example.com/"}, "`tenant_id` must be the directory's id"),
        (APP | {"password": "old"}, "`password` cannot be given with `client_secret`"),
        (APP | {"tls": "none"}, "`tls` cannot be none"),
    ],
)
def test_a_mistake_in_the_options_is_named(adapter, options, complaint):
    with pytest.raises(ImproperlyConfigured, match=complaint):
        adapter("mail", **{"tls": "starttls"} | options)
