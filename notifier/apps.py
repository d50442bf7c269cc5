from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class NotifierConfig(AppConfig):
    name = "notifier"

    def ready(self) -> None:
        post_migrate.connect(prepare_database, sender=self)


def prepare_database(**_: Any) -> None:
    from notifier import builtin_types, partitions
    from notifier.admin import groups

    builtin_types.install()
    partitions.create_ahead()
    groups.install()
