"""Creating, moving and reading a match."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from matches import progress, schedule
from matches.models import Match, MatchJob
from notifier import documents
from notifier.api import counts, fields
from notifier.api.endpoint import Endpoint
from notifier.models import Scope


class MatchChange(fields.Body):
    name = fields.Text(max_length=200)
    startsAt = fields.Moment(
        source="starts_at", allow_null=True, help_text="Null is a delay with no new time yet."
    )
    cancelled = fields.Flag(default=False)
    remindBeforeSeconds = fields.Whole(
        source="remind_before_seconds", min_value=1, max_value=604_800, default=1800
    )
    windowSeconds = fields.Whole(
        source="window_seconds", min_value=0, max_value=86_400, default=300
    )


class Job(serializers.Serializer):
    kind = serializers.ChoiceField(MatchJob.Kind.values)
    fireAt = serializers.DateTimeField(allow_null=True)
    version = serializers.IntegerField()
    status = serializers.ChoiceField(progress.STATUSES)
    counts = counts.Counts()
    expectedFinishAt = serializers.DateTimeField(allow_null=True)
    warning = serializers.CharField(allow_null=True, help_text="Why it cannot finish in time.")


class MatchState(MatchChange):
    matchId = serializers.CharField()
    entrants = serializers.IntegerField()
    jobs = Job(many=True)


class MatchView(Endpoint):
    scopes = (Scope.MATCHES,)

    @extend_schema(responses=MatchState)
    def get(self, request: Request, match_id: str) -> Response:
        """A match, and how its reminder and alert stand."""
        return Response(_document(schedule.get(match_id)))

    @extend_schema(request=MatchChange, responses=MatchState)
    def put(self, request: Request, match_id: str) -> Response:
        """Create, move or cancel a match."""
        return Response(_document(schedule.save(match_id, **self.read(MatchChange))))


def _document(match: Match) -> dict[str, Any]:
    return {
        "matchId": match.key,
        "name": match.name,
        "startsAt": documents.moment(match.starts_at),
        "cancelled": match.cancelled,
        "remindBeforeSeconds": match.remind_before_seconds,
        "windowSeconds": match.window_seconds,
        "entrants": match.entrants,
        "jobs": [
            {
                "kind": its.job.kind,
                "fireAt": documents.moment(its.job.fire_at),
                "version": its.job.version,
                "status": its.status,
                "counts": counts.document(its.counts),
                "expectedFinishAt": documents.moment(its.expected_finish),
                "warning": its.warning,
            }
            for its in progress.of([match])[match.pk]
        ],
    }
