"""Puts the database back as `notifier migrate` leaves it, many times faster than that could."""

from functools import cache

from django.db import connection

from notifier.templating import builtin_types, template_versions

_KEPT_TABLES = {
    "django_migrations",
    "django_content_type",
    "auth_permission",
    "auth_group",
    "auth_group_permissions",
    # Putting its tick back would be a restore.
    "notifier_databasestate",
}


def reset():
    _replace_rows(_installed_rows())
    # The restored wordings have the ids that they had in the last test, which may have edited them.
    template_versions._compiled.cache_clear()


@cache
def _installed_rows():
    """The built-in types, as JSON for each table. Checking their templates is the slow part."""
    _replace_rows({})
    builtin_types.install()
    with connection.cursor() as cursor:
        selects = (f"SELECT '{table}', json_agg(t)::text FROM {table} t" for table in _tables())
        cursor.execute(" UNION ALL ".join(selects))
        return {table: rows for table, rows in cursor.fetchall() if rows}


def _replace_rows(rows):
    deletes = "".join(f"DELETE FROM {table};" for table in _tables())
    inserts = "".join(
        f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s);"
        for table in rows
    )
    script = f"BEGIN; SET LOCAL session_replication_role = replica; {deletes} {inserts} COMMIT"
    with connection.cursor() as cursor:
        cursor.execute(connection.ops.compose_sql(script, list(rows.values())))


@cache
def _tables():
    return set(connection.introspection.table_names()) - _KEPT_TABLES
