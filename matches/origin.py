"""Names matches on a person's page, and tells support why one has sent them nothing yet."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db.models.functions import Abs, Coalesce, Extract, Now
from django.utils import timezone

from matches import jobs
from matches.audiences import NO_TEAM
from matches.models import Match, MatchJob
from notifier.admin import display, origins
from notifier.models import Recipient


@origins.register
class Matches(origins.Origin):
    key = "matchId"

    def find(self, ids: Collection[str]) -> Mapping[str, Match]:
        return Match.objects.in_bulk(ids, field_name="key")

    def search(self, words: str, limit: int) -> Mapping[str, Match]:
        # The same sides meet again and again. A delayed match counts from its last change.
        distance = Abs(Extract(Coalesce("starts_at", "changed_at") - Now(), "epoch"))
        found = Match.objects.filter(name__icontains=words).order_by(distance, "-id")
        return {match.key: match for match in found[:limit]}

    def why_not_started(self, subject: Any, recipient: Recipient) -> str | None:
        match: Match = subject
        reminder = jobs.find(match, MatchJob.Kind.REMINDER)
        if reminder is None or reminder.status == MatchJob.Status.FIRED:
            return None
        if not match.entries.filter(recipient=recipient).exists():
            return None if reminder.fanout else origins.AsOfNow(NO_TEAM)
        if match.cancelled:
            return "The match is cancelled."
        if match.starts_at is None:
            return "The match is delayed, and has no new time yet."
        if reminder.fire_at and not match.has_started(timezone.now()):
            return f"Its reminder is due on {display.when(reminder.fire_at)}."
        if reminder.fanout:
            return None
        return f"The match started on {display.when(match.starts_at)}, before any reminder went."
