"""Registers the core with Django."""

from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_delete


class NotifierConfig(AppConfig):
    name = "notifier"

    def ready(self) -> None:
        from notifier.tracking import documents

        documents.add_sections()
        post_migrate.connect(prepare_database, sender=self)
        pre_delete.connect(leave_tombstone, self.get_model("Recipient"))
        pre_delete.connect(keep_opt_outs, self.get_model("Recipient"))
        pre_delete.connect(erase_mentions, self.get_model("Recipient"))


def leave_tombstone(instance: Any, **_: Any) -> None:
    from notifier.imports.loading import tombstones

    tombstones.note(instance)


def keep_opt_outs(instance: Any, **_: Any) -> None:
    from notifier.people import after_erasure

    after_erasure.keep(instance)


def erase_mentions(instance: Any, **_: Any) -> None:
    """Take a person out of the free text that no key ties to them."""
    from notifier.admin import action_log
    from notifier.imports import redaction
    from notifier.models import Account
    from notifier.people import mentions, replies

    names = mentions.Names(instance)
    redaction.forget(names)
    action_log.forget(instance, names)
    replies.from_numbers(names.addresses).delete()
    # A provider's refusal may quote the address of the message that met it.
    names.redact(Account.objects.all(), "fault")


def prepare_database(**_: Any) -> None:
    from notifier.admin import groups
    from notifier.deliveries import partitions
    from notifier.restores import detection
    from notifier.templating import builtin_types

    detection.check(ask_redis=True)
    builtin_types.install()
    partitions.create_ahead()
    groups.install()
