"""The lock under which a person's addresses, choices and blocks change."""

from notifier.errors import NotFound
from notifier.models import Recipient


def lock(recipient: Recipient) -> None:
    """Lock a person against changes and erasure until the transaction ends."""
    if not Recipient.objects.select_for_update(no_key=True).filter(pk=recipient.pk).exists():
        raise unknown_user()


def unknown_user() -> NotFound:
    return NotFound("unknown_user", "No user has this id.", field="userId")
