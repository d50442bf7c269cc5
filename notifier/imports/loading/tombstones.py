"""Remembers who has been erased, for as long as an import from before that may be under way."""

from datetime import timedelta
from hashlib import sha256

from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from notifier.models import Recipient
from notifier.models.uploads import Tombstone, Upload
from notifier.people import mentions

# Longer than a request or a command takes. Uploads can wait longer, and are looked at one by one.
KEPT = timedelta(days=1)


def note(recipient: Recipient) -> None:
    Tombstone.objects.create(
        user_id_hash=sha256(recipient.user_id.encode()).digest(),
        marks=mentions.Names(recipient).marks,
    )


def prune() -> None:
    older = Upload.objects.filter(
        state__in=Upload.UNFINISHED, created_at__lte=OuterRef("erased_at")
    )
    Tombstone.objects.filter(~Exists(older), erased_at__lt=Now() - KEPT).delete()
