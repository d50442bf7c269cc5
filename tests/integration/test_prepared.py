import pytest
from django.db import OperationalError, connection, transaction

from notifier.sql import prepared


def run(statement, **values):
    with prepared.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall()


def test_a_plan_is_used_again_but_does_not_outlive_its_tables_size(monkeypatch):
    def uses_the_index():
        scans = "SELECT idx_scan FROM pg_stat_xact_all_tables WHERE relname = 'growing'"
        with transaction.atomic():
            before = run(scans)
            assert run("SELECT id FROM growing WHERE id = %(id)s", id=1) == [(1,)]
            return run(scans) > before

    monkeypatch.setattr(prepared, "PLAN_SECONDS", 3600)
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE growing (id int PRIMARY KEY, note text)")
        cursor.execute("INSERT INTO growing VALUES (1); ANALYZE growing")
        assert not uses_the_index()
        cursor.execute("INSERT INTO growing SELECT generate_series(2, 20000)")
        assert not uses_the_index()

        monkeypatch.setattr(prepared, "PLAN_SECONDS", 0)
        assert uses_the_index()
        cursor.execute("DROP TABLE growing")


def test_a_lost_connection_raises_djangos_error_and_is_replaced():
    with pytest.raises(OperationalError):
        run("SELECT pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(OperationalError):
        run("SELECT 1")

    connection.close_if_unusable_or_obsolete()
    assert run("SELECT 1") == [(1,)]
