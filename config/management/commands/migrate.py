from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from notifier.restores import detection


class Command(migrate.Command):
    def execute(self, *args: Any, **options: Any) -> Any:
        # An older backup can be repaired only once it has today's tables. `post_migrate` does so.
        with connection.without_restore_checks():  # type: ignore[attr-defined]
            connection.ensure_connection()
            detection.refuse_unfinished_restore()
            return super().execute(*args, **options)
