"""Creating, moving and reading a match."""

import json
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from matches import progress, retrying, schedule, variables
from matches.models import Match, MatchJob
from notifier.api import counts
from notifier.api.endpoint import Endpoint
from notifier.models import Scope
from notifier.templating.rendering import RESERVED_VARIABLES
from notifier.validation import fields

# As much as a push can carry.
_MAX_DATA_BYTES = 4096


class MatchData(fields.Object):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        data = super().to_internal_value(data)
        own = (variables.names(kind) for kind in MatchJob.Kind.values)
        if taken := sorted(data.keys() & set(RESERVED_VARIABLES).union(*own)):
            raise ValidationError(f"Notifier sets {', '.join(taken)} itself. Use another name.")
        if len(json.dumps(data, ensure_ascii=False).encode()) > _MAX_DATA_BYTES:
            raise ValidationError(f"May take {_MAX_DATA_BYTES:,} bytes.")
        return data


class MatchChange(fields.Body):
    """An omitted field stays as it is. A new match needs `name` and `startsAt`."""

    name = fields.Text(max_length=200, required=False)
    startsAt = fields.Moment(
        source="starts_at",
        allow_null=True,
        required=False,
        help_text="Null is a delay with no new time yet.",
    )
    cancelled = fields.Flag(required=False)
    remindBeforeSeconds = fields.Whole(
        source="remind_before_seconds",
        min_value=1,
        max_value=604_800,
        required=False,
        help_text="1800 for a new match.",
    )
    windowSeconds = fields.Whole(
        source="window_seconds",
        min_value=0,
        max_value=86_400,
        required=False,
        help_text="300 for a new match.",
    )
    data = MatchData(required=False, help_text="For its templates.")  # type: ignore[assignment]
    followChanges = fields.Flag(
        source="follow_changes",
        required=False,
        help_text="True for a new match. False allows a person one alert, and not three.",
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
    """A match."""

    matchId = fields.Text(source="key")
    name = fields.Text()
    startsAt = fields.Moment(source="starts_at", allow_null=True)
    entrants = fields.Whole()
    jobs = Job(many=True)


class MatchView(Endpoint):
    scopes = (Scope.MATCHES,)

    @extend_schema(responses=MatchState)
    def get(self, request: Request, match_id: str) -> Response:
        """A match, and how its reminder, alert and update stand."""
        return Response(_document(schedule.get(match_id)))

    @extend_schema(request=MatchChange, responses=MatchState)
    def put(self, request: Request, match_id: str) -> Response:
        """Create, move or cancel a match."""
        return Response(_document(schedule.save(match_id, **self.read(MatchChange))))


class RetryView(Endpoint):
    scopes = (Scope.MATCHES,)

    @extend_schema(request=None, responses=MatchState)
    def post(self, request: Request, match_id: str) -> Response:
        """Try again for the people whose messages failed."""
        match = schedule.get(match_id)
        retrying.retry_failed(match.pk)
        return Response(_document(match))


def _document(match: Match) -> dict[str, Any]:
    return MatchState.serialize(match, jobs=progress.for_matches([match])[match.pk])
