"""Removes old matches, a bounded batch of entries at a time."""

import time
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from matches import audiences, snapshots
from matches.models import Match
from notifier.fanout import control
from notifier.models import Fanout
from notifier.sql import Statements

SQL = Statements(__file__)

BATCH_SIZE = 20_000
_SLICE_SECONDS = 60


def prune_old_matches() -> None:
    # Deliveries go a whole day at a time, and need their notification until then.
    cutoff = timezone.now() - timedelta(days=settings.NOTIFIER_RETENTION_DAYS + 1)
    # A delayed match may yet be played, however long it has waited.
    over = Q(starts_at__lt=cutoff) | Q(cancelled=True, changed_at__lt=cutoff)
    deadline = time.monotonic() + _SLICE_SECONDS
    while time.monotonic() < deadline:
        with transaction.atomic():
            match = Match.objects.select_for_update(skip_locked=True).filter(over).first()
            if match is None:
                return
            removed = SQL.run("remove_some", match=match.pk, limit=BATCH_SIZE)
            if removed == BATCH_SIZE:
                Match.objects.filter(pk=match.pk).update(entrants=F("entrants") - removed)
            else:
                _remove(match)


def _remove(match: Match) -> None:
    fanouts = Fanout.objects.filter(audience__in=audiences.BY_NAME, parameters__match=match.pk)
    control.remove(fanouts.values_list("notification", flat=True))
    snapshots.forget(match.key)
    match.delete()
