"""Creating, moving and reading a match."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from matches import progress, schedule
from matches.models import Match, MatchJob
from notifier.api import counts
from notifier.api.endpoint import Endpoint
from notifier.models import Scope
from notifier.validation import fields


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


class Job(fields.Document):
    kind = fields.Choice(MatchJob.Kind.values, source="job.kind")
    fireAt = fields.Moment(source="job.fire_at", allow_null=True)
    version = fields.Whole(source="job.version")
    status = fields.Choice(progress.STATUSES)
    counts = counts.Counts()
    expectedFinishAt = fields.Moment(source="expected_finish", allow_null=True)
    warning = fields.Text(allow_null=True, help_text="Why it cannot finish in time.")


class MatchState(MatchChange):
    matchId = fields.Text(source="key")
    entrants = fields.Whole()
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
    return MatchState.of(match, jobs=progress.of([match])[match.pk])
