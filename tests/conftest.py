import fcntl
import gc
import os
import subprocess
from contextlib import contextmanager
from functools import cache

import dj_database_url
import pytest
from celery import current_app
from cryptography.hazmat.primitives import serialization
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from config.stack import services
from config.stack.folder import DataFolder
from config.stack.ports import free_port
from config.stack.supervisor import StackSupervisor
from notifier.runtime import redis_client
from tests.harness import lanes
from tests.harness.sandbox import running_sandbox


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Marks before xdist reads the marks, and sorts after pytest-django has sorted."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(lanes.of(item)))
    yield
    items.sort(key=lanes.rank)


def pytest_collection_finish():
    # All that the tests import is here to stay, and the collector need not walk it again and again.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def keys_read_once():
    """Checking an RSA key is slow, and most tests read the sandbox's anew."""
    with pytest.MonkeyPatch.context() as patch:
        load = cache(serialization.load_pem_private_key)
        patch.setattr(serialization, "load_pem_private_key", load)
        yield


@pytest.fixture(scope="session")
def site_port():
    """Where the shared sandbox sends its webhooks. Nothing listens there unless a test does."""
    return free_port()


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory, site_port):
    urls = {"site_url": f"http://127.0.0.1:{site_port}", "public_url": settings.NOTIFIER_PUBLIC_URL}
    with running_sandbox(tmp_path_factory.mktemp("sandbox"), **urls) as sandbox:
        yield sandbox


@contextmanager
def _running_postgres(folder):
    supervisor = StackSupervisor(folder)
    with folder.lock():
        try:
            server = dj_database_url.parse(services.start_postgres(folder, supervisor))
            settings.DATABASES["default"] |= {key: server[key] for key in ("PORT", "PASSWORD")}
            yield supervisor
        finally:
            connection.close()
            supervisor.stop(services.NAMES, patience=10)


@pytest.fixture(scope="session")
def migrated_folder(tmp_path_factory, django_db_blocker):
    """Returns a new data folder whose database is migrated, which saves its stack ten seconds."""

    def copy():
        with django_db_blocker.unblock():
            original = _migrate_once(tmp_path_factory)
        folder = tmp_path_factory.mktemp("stack")
        # Unlike shutil, cp keeps the owner, which PostgreSQL insists on.
        subprocess.run(["cp", "-aT", original, folder], check=True)
        return folder

    return copy


def _migrate_once(tmp_path_factory):
    """The first test process makes the folder, and the others wait for it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with (shared / "migrated.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        if not (shared / "migrated").exists():
            with _running_postgres(DataFolder(shared / "migrating")), connection.cursor() as cursor:
                # This database is thrown away, so no commit need wait for the disk.
                cursor.execute("ALTER SYSTEM SET fsync = off")
                cursor.execute("SELECT pg_reload_conf()")
                call_command("migrate", verbosity=0)
            (shared / "migrating").rename(shared / "migrated")
    return shared / "migrated"


@pytest.fixture(scope="session")
def django_db_setup(migrated_folder, django_db_blocker):
    with django_db_blocker.unblock():
        folder = DataFolder(migrated_folder())
        with _running_postgres(folder) as supervisor:
            url = services.start_redis(folder, supervisor)
            settings.REDIS_URL = settings.CACHES["default"]["LOCATION"] = url
            current_app.conf.broker_url = url
            # Migrating may have made a client, before there was a Redis.
            redis_client.client.cache_clear()
            with django_db_blocker.block():
                yield
