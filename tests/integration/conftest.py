"""A real PostgreSQL, Redis and sandbox. Tests commit, as the product does, and start empty."""

import pytest
from django.db import connection

from notifier import accounts
from notifier.api import api_keys
from notifier.models import Scope
from notifier.runtime import redis_client
from notifier.sending import recorder
from notifier.wording import builtin_types
from tests.factories import CallerFactory
from tests.harness.api import Api
from tests.harness.workers import Workers

_KEPT_TABLES = (
    "django_migrations",
    "django_content_type",
    "auth_permission",
    "auth_group",
    "auth_group_permissions",
)


@pytest.fixture(autouse=True)
def db(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        tables = set(connection.introspection.table_names()) - set(_KEPT_TABLES)
        deletes = "".join(f"DELETE FROM {table};" for table in tables)
        with connection.cursor() as cursor:
            cursor.execute(f"BEGIN; SET LOCAL session_replication_role = replica; {deletes} COMMIT")
        redis_client.client().flushall()
        accounts.forget()
        builtin_types.install()
        yield
        assert recorder.get().flush(30)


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
