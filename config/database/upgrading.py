"""Keeps `migrate` from changing tables that an older version is still using."""

import time
from typing import Any

from django.core.management import CommandError
from django.db import connection

# The sessions of a process that has just been stopped may take a moment to end.
WAIT_SECONDS = 5

# Versions before 2.0 gave their sessions no name, unless DATABASE_URL did. A session that
# PgBouncer only keeps for reuse has been reset with DISCARD ALL.
_OLDER_SESSIONS = """
SELECT coalesce(host(client_addr), 'this machine'), count(*) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
    AND backend_type = 'client backend' AND query <> 'DISCARD ALL' AND application_name <> %s
    AND (application_name IN ('', current_setting('application_name'))
        OR starts_with(application_name, 'notifier '))
GROUP BY 1 ORDER BY 1
"""


def refuse_while_older_processes_run(plan: list[Any], **_: Any) -> None:
    """Refuse to migrate while an older version is connected.

    A new or up-to-date database always passes.
    """
    if not plan or "notifier_notification" not in connection.introspection.table_names():
        return
    deadline = time.monotonic() + WAIT_SECONDS
    while sessions := _older_sessions():
        if time.monotonic() > deadline:
            where = ", ".join(f"{count} from {host}" for host, count in sessions)
            raise CommandError(
                f"An older Notifier is still connected to this database (sessions: {where}). "
                "Stop its site, beat and workers, migrate, and then start the new version. "
                "Nothing has been changed. If those sessions belong to another program, close "
                "it or give it an application_name."
            )
        time.sleep(0.2)


def _older_sessions() -> list[tuple[str, int]]:
    own_name = connection.settings_dict["OPTIONS"]["fallback_application_name"]
    with connection.cursor() as cursor:
        cursor.execute(_OLDER_SESSIONS, [own_name])
        return cursor.fetchall()
