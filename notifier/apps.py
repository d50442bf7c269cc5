from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_delete


class NotifierConfig(AppConfig):
    name = "notifier"

    def ready(self) -> None:
        post_migrate.connect(prepare_database, sender=self)
        pre_delete.connect(leave_tombstone, self.get_model("Recipient"))


def leave_tombstone(instance: Any, **_: Any) -> None:
    from notifier.imports.loading import tombstones

    tombstones.note(instance)


def prepare_database(**_: Any) -> None:
    from notifier.admin import groups
    from notifier.deliveries import partitions
    from notifier.wording import builtin_types

    builtin_types.install()
    partitions.create_ahead()
    groups.install()
