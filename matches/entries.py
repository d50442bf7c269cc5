"""Saves people's teams."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone

from matches.models import Entry, Match
from notifier.errors import Conflict
from notifier.models import Recipient


@transaction.atomic
def save(match: Match, teams: Mapping[str, list[dict[str, Any]]]) -> set[str]:
    """Replaces these users' teams, and returns the ids that name nobody."""
    if match.starts_at and match.starts_at <= timezone.now():
        raise Conflict("match_started", "Teams are locked: the match has started.")
    ids = dict(Recipient.objects.filter(user_id__in=teams).values_list("user_id", "id"))
    match.entries.filter(recipient__in=[ids[user] for user in ids if not teams[user]]).delete()
    Entry.objects.bulk_create(
        (
            Entry(match=match, recipient_id=ids[user], teams=teams[user])
            for user in sorted(ids)
            if teams[user]
        ),
        update_conflicts=True,
        update_fields=["teams"],
        unique_fields=["match", "recipient"],
    )
    return teams.keys() - ids.keys()
