"""Offers each match's entrants to other apps, as people to send to."""

from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from matches.models import Match
from notifier.notifications.audiences import Group, Groups

_MOST_SUGGESTED = 200


class EntrantGroups(Groups):
    def find(self, key: str) -> Group | None:
        return next(map(_group, Match.objects.filter(key=key)), None)

    def suggest(self) -> list[Group]:
        """Return the delayed matches, and then the others from yesterday on."""
        since = timezone.now() - timedelta(days=1)
        current = Match.objects.filter(Q(starts_at__gt=since) | Q(starts_at=None))
        soonest = current.order_by(F("starts_at").asc(nulls_first=True), "-id")
        return list(map(_group, soonest[:_MOST_SUGGESTED]))


def _group(match: Match) -> Group:
    query = f"SELECT recipient_id AS id FROM matches_entry WHERE match_id = {match.pk:d}"
    return Group(match.key, match.name, match.entrants, query)
