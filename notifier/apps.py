from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class NotifierConfig(AppConfig):
    name = "notifier"

    def ready(self) -> None:
        post_migrate.connect(prepare_database, sender=self)


def prepare_database(**_: Any) -> None:
    from notifier.admin import groups
    from notifier.deliveries import partitions
    from notifier.wording import builtin_types

    builtin_types.install()
    partitions.create_ahead()
    groups.install()
