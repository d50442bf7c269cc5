"""Decides which uploads may run side by side, so that all end as if they had run in order."""

import logging
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import islice
from tempfile import TemporaryFile

from django.db import InterfaceError, OperationalError
from django.db.models import Q

from notifier.errors import Refusal
from notifier.imports import uploads
from notifier.models.uploads import Upload

logger = logging.getLogger(__name__)

# Two files that both have more keys are taken to share one, so that memory stays bounded.
MAX_COMPARED_KEYS = 500_000
# A file that crashes its process takes along the uploads beside it. After this many starts an
# upload waits for all before it, so that only the culprit uses up its starts.
STARTS_SIDE_BY_SIDE = 3


def must_follow(upload: Upload) -> Upload | None:
    """Return the latest unfinished upload that has to end before this one starts, if any."""
    at = upload.created_at
    before = uploads.unfinished().filter(Q(created_at__lt=at) | Q(created_at=at, pk__lt=upload.pk))
    for earlier in before.order_by("-created_at", "-id"):
        if upload.starts >= STARTS_SIDE_BY_SIDE:
            return earlier
        # One that has been running was compared before it began.
        if upload.state == Upload.State.WAITING and _may_overlap(earlier, upload):
            return earlier
    return None


def _may_overlap(one: Upload, other: Upload) -> bool:
    try:
        return _overlap(one, other)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        # The fault may be the other file's, which must not fail this one.
        logger.exception("Uploads %s and %s could not be compared", one.pk, other.pk)
        return True


def _overlap(one: Upload, other: Upload) -> bool:
    if one.target and other.target:
        return (one.kind, one.target) == (other.kind, other.target)
    smaller, larger = sorted([one, other], key=lambda upload: upload.size)
    with closing(_keys(smaller)) as keys:
        held = set(islice(keys, MAX_COMPARED_KEYS))
        if next(keys, None) is not None or uploads.ANYONE in held:
            return True
    with closing(_keys(larger)) as keys:
        return bool(held) and not (held | {uploads.ANYONE}).isdisjoint(keys)


def _keys(upload: Upload) -> Generator[str, None, None]:
    importer = uploads.IMPORTERS[upload.kind]
    # Its own import reports a file's faults, and saves nothing beyond one.
    with TemporaryFile() as file, suppress(Refusal):
        uploads.copy_to(upload, file)
        rows = uploads.table_of(upload, file, lambda refused: None)
        yield from importer.keys(rows)
