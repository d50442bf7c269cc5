"""Where campaigns join the core. Importing this also registers the audience and the task."""

from typing import Any

from django.db.models.signals import pre_delete
from django.dispatch import receiver

from campaigns import audiences, pruning, running, tasks  # noqa: F401
from campaigns.lists import membership
from notifier.documents import USER_SECTIONS
from notifier.imports import uploads
from notifier.models import Recipient
from notifier.tick import every_tick
from notifier.tidying import every_tidy

every_tick(running.advance_campaigns)
every_tidy(pruning.prune_campaigns)
uploads.IMPORTERS[membership.UPLOAD_KIND] = uploads.Importer(
    membership.COLUMNS, membership.load_upload
)
USER_SECTIONS["lists"] = membership.keys_for


@receiver(pre_delete, sender=Recipient)
def shrink_lists(instance: Recipient, **_: Any) -> None:
    membership.count_out(instance)
