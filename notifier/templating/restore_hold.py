"""Keeps marketing paused after a restore, until on-call says that the lost opt-outs are back.

It uses each type's own pause, so the sending path has nothing more to check.
"""

from django.db import transaction

from notifier.codes import Priority
from notifier.errors import Conflict
from notifier.models import NotificationType, Restore
from notifier.templating.categories import MARKETING


def covers(type: NotificationType) -> bool:
    return type.priority == Priority.BULK or type.category == MARKETING


@transaction.atomic
def apply(type: NotificationType) -> None:
    """Pause a type if it is marketing, and a restore has not been released."""
    if type.paused or not covers(type):
        return
    if restore := Restore.objects.select_for_update().filter(released=False).last():
        NotificationType.objects.filter(pk=type.pk).update(paused=True)
        type.paused = True
        restore.paused_types.append(type.pk)
        restore.save(update_fields=["paused_types"])


def keep_paused(type: NotificationType) -> None:
    """Leave a type out of the release, since somebody wants it paused for a reason of their own."""
    holding = Restore.objects.filter(released=False, paused_types__contains=[type.pk])
    for restore in holding.select_for_update().order_by("pk"):
        restore.paused_types = [pk for pk in restore.paused_types if pk != type.pk]
        restore.save(update_fields=["paused_types"])


def check_can_resume(type: NotificationType) -> None:
    if covers(type) and Restore.objects.filter(released=False).exists():
        raise Conflict(
            "held_after_restore",
            "The database was restored, and has lost opt-outs and blocks. Marketing waits until "
            "on-call has put them back, and has released it on the admin's front page.",
        )


def end() -> list[NotificationType]:
    """Mark every restore as released, and return the types for this transaction to resume."""
    restores = Restore.objects.filter(released=False)
    paused = [
        pk for each in restores.select_for_update().order_by("pk") for pk in each.paused_types
    ]
    restores.update(released=True)
    return list(NotificationType.objects.filter(pk__in=paused).order_by("pk"))
