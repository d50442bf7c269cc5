"""The probe and the doctor, when something that sending needs is wrong."""

import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
import redis
from django.db import connection
from django.test import Client
from django.utils import timezone

from config.stack.ports import free_port
from notifier import accounts
from notifier.models import Account, Pending
from notifier.models.callbacks import Callback
from notifier.models.uploads import Upload
from notifier.monitoring import health
from notifier.monitoring.doctor import work
from notifier.runtime import heartbeats, redis_client
from tests.factories import CallerFactory
from tests.harness.failover import ManagedRedis, port_of, running_redis
from tests.harness.providers import use_providers
from tests.harness.staff import form_data, staff_client, text_of
from tests.harness.workers import note_ticks
from tests.integration.test_monitoring import doctor, healthy  # noqa: F401

pytestmark = pytest.mark.usefixtures("healthy")


def probe():
    answer = Client().get("/readyz")
    return answer.status_code, {part for part, well in answer.json().items() if not well}


def ago(**length):
    return timezone.now() - timedelta(**length)


@pytest.fixture
def session(monkeypatch):
    monkeypatch.setattr(health, "WRITE_SECONDS", 1e-9)
    with connection.cursor() as cursor:
        yield cursor
    connection.close()


@pytest.fixture
def use_redis(settings):
    def use(server, database=0):
        settings.REDIS_URL = f"redis://127.0.0.1:{port_of(server)}/{database}"
        redis_client.client.cache_clear()

    yield use
    redis_client.client.cache_clear()


@pytest.mark.parametrize("setting", ["default_transaction_read_only = on", "temp_file_limit = 0"])
def test_a_database_that_takes_no_writes_is_not_ready(session, setting):
    assert probe() == (200, set())
    session.execute(f"SET {setting}")

    status, output = doctor()

    assert (status, "PostgreSQL: It takes no writes" in output) == (1, True)
    assert probe() == (503, {"ready", "database"})


def test_intake_answers_503_while_the_database_is_read_only(api, session):
    session.execute("SET default_transaction_read_only = on")

    assert api.request("PUT", "/users/u", {}).json()["code"] == "unavailable"


def test_the_admin_says_that_the_database_is_read_only(session):
    accounts.current()
    on_call, account = staff_client("On-call"), Account.objects.get(name="mail")
    on_call.raise_request_exception = False
    url = f"/admin/notifier/account/{account.pk}/disable/"
    answers = form_data(on_call.get(url))
    session.execute("SET default_transaction_read_only = on")

    assert "is read-only" in text_of(on_call.post(url, answers))


def test_a_phone_region_of_no_country_is_a_fault(settings):
    settings.NOTIFIER_PHONE_REGION = "UK"

    status, output = doctor()

    assert (status, "UK, which names no country" in output) == (1, True)


def test_the_probe_reaches_the_log_and_leaves_no_row_behind(session):
    def marks():
        session.execute(
            "SELECT pg_current_wal_flush_lsn(), array_agg(ctid::text ORDER BY id)"
            " FROM notifier_notificationtype"
        )
        return session.fetchone()

    log, rows = marks()
    health.check_database_writable()

    assert (marks()[0] != log, marks()[1]) == (True, rows)


def test_the_probe_says_when_no_worker_is_there_to_send():
    redis_client.client().flushall()

    assert probe() == (200, {"workers"})


@pytest.mark.parametrize(
    ("options", "database", "words"),
    [
        (["--replicaof", "127.0.0.1", 1], 0, "It is a read-only replica"),
        (["--maxmemory", 1], 0, "It takes no writes"),
        (["--user", "default", "on", "nopass", "~*", "+@all", "-@write"], 0, "Its user may not"),
        (["--databases", 1], 1, "It refuses a write: DB index is out of range"),
        (["--cluster-enabled", "yes"], 0, "It is a Redis Cluster"),
        (["--cluster-enabled", "yes"], 1, "It is a Redis Cluster"),
    ],
)
def test_a_redis_that_answers_but_cannot_be_used_is_named(use_redis, options, database, words):
    with running_redis(*options, "--cluster-port", free_port()) as server:
        use_redis(server, database)
        status, output = doctor()

        assert (status, f"Redis: {words}" in output) == (1, True)
        assert "only critical messages go out" in output
        assert ("more memory" in output) == ("--maxmemory" in options)
        assert probe() == (200, {"redis"})


@pytest.mark.parametrize(
    "options",
    [
        ["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info"],
        ["--rename-command", "INFO", "HIDDEN"],
    ],
)
def test_a_redis_that_refuses_info_is_only_a_warning(use_redis, workers, options):
    with running_redis(*options) as server:
        use_redis(server)
        workers.tick()
        _, output = doctor()

    assert "warning  Redis: It refuses INFO" in output
    assert "FAULT    Redis" not in output
    assert "more memory" not in output


def test_a_redis_that_wants_a_password_is_named(use_redis):
    with running_redis() as server:
        server.config_set("requirepass", "secret")
        use_redis(server)

        assert "FAULT    Redis: It refuses the login" in doctor()[1]


def test_a_draft_providers_file_is_examined_and_leaves_no_rows(sandbox):
    accounts.current()
    Account.objects.filter(name="mail").update(disabled=True)
    before = list(Account.objects.order_by("pk").values())
    draft = {"kind": "smtp", "rate": 1, "host": "127.0.0.1", "sender": "hello@example.com"}
    use_providers(sandbox, {"draft": draft})

    _, output = doctor()

    assert ("mail is switched off" in output, "draft" in output) == (True, False)
    assert list(Account.objects.order_by("pk").values()) == before
    assert accounts.named("draft").id == Account.objects.get(name="draft").pk


def test_those_who_only_read_follow_a_failover(use_redis):
    with ManagedRedis() as managed:
        use_redis(redis.Redis.from_url(managed.url))
        note_ticks()
        managed.fail_over()

        with pytest.raises(redis_client.ReadOnly):
            heartbeats.tick_age()
        assert heartbeats.tick_age() is None


def test_a_code_that_waits_is_a_fault_though_its_workers_seem_alive(api):
    api.notify(api.user(), "login_code", {"code": "1"})
    Pending.objects.update(due_at=ago(seconds=40))

    assert "FAULT    Queues: critical.sms has 1 waiting" in doctor()[1]


def test_having_every_account_switched_off_is_a_fault():
    accounts.current()
    Account.objects.update(disabled=True)
    accounts.forget()

    assert "FAULT    Provider accounts: All are switched off" in doctor()[1]


@pytest.fixture
def overdue():
    caller = CallerFactory(name="shop")
    for minutes in (5, 4):
        Callback.objects.create(
            caller=caller, notification_id=1, recipient_id=1, due_at=ago(minutes=minutes)
        )
    Upload.objects.create(kind="users", size=9, created_at=ago(minutes=5))


def test_callbacks_and_uploads_that_stand_still_are_faults(overdue, monkeypatch):
    monkeypatch.setattr(work, "WATCH_SECONDS", 0.3)

    status, output = doctor()

    assert status == 1
    assert "Callbacks to shop have been due for minutes" in output
    assert "Uploads have been due for minutes" in output


def test_those_that_are_behind_but_moving_are_not(overdue, monkeypatch):
    def work_meanwhile(_seconds):
        Callback.objects.earliest("due_at").delete()
        Upload.objects.update(bytes_read=1)

    monkeypatch.setattr(
        work, "time", SimpleNamespace(monotonic=time.monotonic, sleep=work_meanwhile)
    )

    assert doctor()[0] == 0
