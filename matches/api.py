"""The routes of matches."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from matches import entries, schedule
from matches.models import Match
from notifier import documents
from notifier.api import bodies, counts, fields
from notifier.api.endpoint import Endpoint
from notifier.api.imports import RefusedRow
from notifier.fanout import counts as fanout_counts
from notifier.models import Scope


class MatchChange(fields.Body):
    name = fields.Text(max_length=200)
    startsAt = fields.Moment(source="starts_at", allow_null=True)
    cancelled = fields.Flag(default=False)
    remindBeforeSeconds = fields.Whole(
        source="remind_before_seconds", min_value=1, max_value=604_800, default=1800
    )
    windowSeconds = fields.Whole(
        source="window_seconds", min_value=0, max_value=86_400, default=300
    )


class Job(serializers.Serializer):
    kind = serializers.CharField()
    fireAt = serializers.DateTimeField(allow_null=True)
    version = serializers.IntegerField()
    status = serializers.CharField()
    counts = counts.Counts()


class MatchState(MatchChange):
    matchId = serializers.CharField()
    jobs = Job(many=True)


class Team(fields.Body):
    teamId = fields.Identifier()
    players = fields.Distinct(child=fields.Identifier(), max_length=100)


class Entry(fields.Body):
    userId = fields.Identifier()
    teams = serializers.ListField(child=Team(), max_length=200)


class Entries(fields.Body):
    entries = serializers.ListField(child=Entry(), max_length=10_000)


class SavedEntries(serializers.Serializer):
    saved = serializers.IntegerField()
    refused = RefusedRow(many=True)


class MatchView(Endpoint):
    scopes = (Scope.MATCHES,)

    @extend_schema(responses=MatchState)
    def get(self, request: Request, match_id: str) -> Response:
        """A match, and how its reminders stand."""
        return Response(_document(schedule.get(match_id)))

    @extend_schema(request=MatchChange, responses=MatchState)
    def put(self, request: Request, match_id: str) -> Response:
        """Create or move a match."""
        return Response(_document(schedule.save(match_id, **self.read(MatchChange))))


class EntriesView(Endpoint):
    scopes = (Scope.MATCHES,)
    max_body_bytes = 32 * bodies.MEGABYTE

    @extend_schema(request=Entries, responses=SavedEntries)
    def post(self, request: Request, match_id: str) -> Response:
        """Replace these users' teams. No teams withdraws an entry."""
        given = self.read(Entries)["entries"]
        unknown = entries.save(schedule.get(match_id), {e["userId"]: e["teams"] for e in given})
        refused = [
            {"row": row, "field": "userId", "error": "No user has this id."}
            for row, entry in enumerate(given, 1)
            if entry["userId"] in unknown
        ]
        return Response({"saved": len(given) - len(refused), "refused": refused})


def _document(match: Match) -> dict[str, Any]:
    return {
        "matchId": match.key,
        "name": match.name,
        "startsAt": documents.moment(match.starts_at),
        "cancelled": match.cancelled,
        "remindBeforeSeconds": match.remind_before_seconds,
        "windowSeconds": match.window_seconds,
        "jobs": [
            {
                "kind": job.kind,
                "fireAt": documents.moment(job.fire_at),
                "version": job.version,
                "status": job.status,
                "counts": counts.document(
                    fanout_counts.of([job.fanout_id] if job.fanout_id else [])
                ),
            }
            for job in match.jobs.order_by("id")
        ],
    }
