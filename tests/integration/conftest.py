"""A real PostgreSQL, Redis and sandbox. Tests commit, as the product does, and start empty."""

import logging
from datetime import timedelta
from io import StringIO
from math import inf

import pytest

from notifier import accounts
from notifier.api import api_keys
from notifier.models import Scope
from notifier.monitoring.logs import DropRepeats, JsonFormatter
from notifier.notifications import plans
from notifier.runtime import redis_client
from notifier.sending import allowlist, recorder, streams
from tests.factories import CallerFactory
from tests.harness import database
from tests.harness.api import Api
from tests.harness.workers import Workers


@pytest.fixture(autouse=True)
def db(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        database.reset()
        redis_client.client().flushall()
        accounts.forget()
        yield
        assert recorder.get().flush(30)


@pytest.fixture(autouse=True)
def full_looks(monkeypatch):
    """On a busy machine the shortcut would open, and hide rows that a test has made old."""
    monkeypatch.setattr(streams, "_SLOW_SECONDS", inf)
    streams._memories.clear()


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """The recorder waits for outcomes to gather, which only costs time here."""
    monkeypatch.setattr(recorder, "_LINGER_SECONDS", 0.002)
    monkeypatch.setattr(recorder, "_CHUNKS_LINGER_SECONDS", 0.002)


@pytest.fixture(autouse=True)
def fresh_allowlist(monkeypatch):
    """Or one test's list would hold for the first second of the next."""
    monkeypatch.setattr(allowlist, "REFRESH_SECONDS", 1e-9)


@pytest.fixture
def sandbox(shared_sandbox, settings):
    shared_sandbox.reset()
    for name in ("twilio", "whatsapp"):
        shared_sandbox.switch(name, receipts="none")
    settings.NOTIFIER_PROVIDERS = str(shared_sandbox.providers_file)
    accounts.forget()
    return shared_sandbox


@pytest.fixture
def api():
    return Api(api_keys.issue(CallerFactory(), Scope.values)[1])


@pytest.fixture
def workers(sandbox):
    return Workers()


@pytest.fixture
def log():
    output = StringIO()
    handler = logging.StreamHandler(output)
    handler.setFormatter(JsonFormatter())
    handler.addFilter(DropRepeats())
    logging.root.addHandler(handler)
    yield output.getvalue
    logging.root.removeHandler(handler)


@pytest.fixture
def no_receipt_wait(monkeypatch):
    """A login code would otherwise stay open for 15 s, for a receipt that never comes here."""
    monkeypatch.setattr(plans, "_RECEIPT_WAIT", timedelta(0))
