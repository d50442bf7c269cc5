import socket
import sys
from contextlib import closing, contextmanager

import pytest
from django.db import OperationalError, close_old_connections, connection

from config.database import watching
from tests.harness.failover import Forwarder
from tests.harness.pgbouncer import running_pgbouncer


def ask(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0]


@contextmanager
def connecting_to(port):
    direct, connection.settings_dict["PORT"] = connection.settings_dict["PORT"], port
    connection.close()
    try:
        yield
    finally:
        connection.settings_dict["PORT"] = direct
        connection.close()


@pytest.fixture
def forwarder():
    with Forwarder(connection.settings_dict["PORT"]) as forwarder, connecting_to(forwarder.port):
        yield forwarder


@pytest.fixture
def pgbouncer():
    direct = connection.settings_dict
    with running_pgbouncer(direct["PORT"], direct["PASSWORD"]) as port, connecting_to(port):
        yield


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(watching, "ASK_EVERY_SECONDS", 0.2)
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "connect_timeout", 2)
    monkeypatch.setattr(watching, "_DOUBTS", 2)


@pytest.mark.skipif(sys.platform != "linux", reason="These options are Linux's.")
def test_dropped_packets_end_a_connection_within_30_seconds():
    connection.ensure_connection()
    with socket.fromfd(connection.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as end:
        idle, interval, count, unanswered_ms = (
            end.getsockopt(socket.IPPROTO_TCP, getattr(socket, f"TCP_{name}"))
            for name in ("KEEPIDLE", "KEEPINTVL", "KEEPCNT", "USER_TIMEOUT")
        )
        assert end.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)

    assert idle + interval * count < 30
    assert 0 < unanswered_ms < 30_000


def test_a_connection_that_goes_silent_is_replaced(forwarder, impatient):
    first = ask("SELECT pg_backend_pid()")
    forwarder.silence()

    with pytest.raises(OperationalError, match="stopped answering"):
        ask("SELECT 1")
    close_old_connections()

    assert ask("SELECT pg_backend_pid()") != first


def test_a_server_that_answers_nobody_is_given_up(forwarder, impatient):
    ask("SELECT 1")
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        forwarder.target = frozen.getsockname()[1]
        forwarder.silence()

        with pytest.raises(OperationalError, match="stopped answering"):
            ask("SELECT 1")


@pytest.mark.parametrize("way", ["forwarder", "pgbouncer"])
def test_a_slow_statement_is_waited_for(request, way, impatient):
    request.getfixturevalue(way)

    assert ask("SELECT 'done' FROM pg_sleep(1.5)") == "done"


def test_a_busy_session_is_replaced_as_soon_as_the_server_ends_it():
    first = ask("SELECT pg_backend_pid()")
    with closing(connection.copy()) as other, other.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 5000)", [first])
    close_old_connections()

    assert ask("SELECT pg_backend_pid()") != first


def test_a_session_that_has_turned_read_only_is_replaced():
    ask("SELECT set_config('default_transaction_read_only', 'on', false)")
    close_old_connections()

    assert ask("SHOW transaction_read_only") == "off"


def test_a_message_goes_through_pgbouncer_with_the_sessions_settings(pgbouncer, api, workers):
    sent = api.notify(api.user(), api.define())
    workers.finish(api, sent)

    assert api.notification(sent)["status"] == "sent"
    assert (ask("SHOW jit"), ask("SHOW plan_cache_mode")) == ("off", "force_generic_plan")
