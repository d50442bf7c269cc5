"""A real PostgreSQL, Redis and sandbox. Tests commit, as the product does, and start empty."""

import dj_database_url
import pytest
from celery import current_app
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from config.stack import services
from config.stack.folder import DataFolder
from config.stack.supervisor import Supervisor
from notifier import accounts, api_keys, builtin_types, redis_client
from notifier.models import Scope
from notifier.sending import recorder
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


@pytest.fixture(scope="session")
def django_db_setup(tmp_path_factory, django_db_blocker):
    folder = DataFolder(tmp_path_factory.mktemp("services"))
    supervisor = Supervisor(folder)
    with folder.lock():
        try:
            server = dj_database_url.parse(services.start_postgres(folder, supervisor))
            settings.DATABASES["default"] |= {key: server[key] for key in ("PORT", "PASSWORD")}
            url = services.start_redis(folder, supervisor)
            settings.REDIS_URL = settings.CACHES["default"]["LOCATION"] = url
            current_app.conf.broker_url = url
            with django_db_blocker.unblock():
                call_command("migrate", verbosity=0)
            yield
        finally:
            supervisor.stop(services.NAMES, patience=10)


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
