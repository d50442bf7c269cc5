"""Where matches join the core. Importing this also registers the audiences and the task."""

from typing import Any

from django.db.models.signals import pre_delete
from django.dispatch import receiver

from matches import audiences, entries, firing, pruning, tasks  # noqa: F401
from notifier.documents import USER_SECTIONS
from notifier.models import Recipient
from notifier.tick import every_tick
from notifier.tidying import every_tidy

every_tick(firing.claim_due_jobs)
every_tidy(pruning.prune_old_matches)
USER_SECTIONS["entries"] = entries.of_recipient


@receiver(pre_delete, sender=Recipient)
def erase_entries(instance: Recipient, **_: Any) -> None:
    entries.erase(instance)
