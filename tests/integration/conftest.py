"""A real PostgreSQL, Redis and sandbox. Tests commit, as the product does, and start empty."""

from math import inf

import pytest

from notifier import accounts
from notifier.api import api_keys
from notifier.models import Scope
from notifier.runtime import redis_client
from notifier.sending import recorder, streams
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


@pytest.fixture
def sandbox(shared_sandbox, settings):
    shared_sandbox.reset()
    shared_sandbox.switch("twilio", receipts="none")
    settings.NOTIFIER_PROVIDERS = str(shared_sandbox.providers_file)
    accounts.forget()
    return shared_sandbox


@pytest.fixture
def api():
    return Api(api_keys.issue(CallerFactory(), Scope.values)[1])


@pytest.fixture
def workers(sandbox):
    return Workers()
