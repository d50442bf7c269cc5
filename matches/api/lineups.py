"""Publishing and serving a lineup."""

from django.http import HttpResponse, HttpResponseNotModified
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from matches import lineups, schedule, snapshots
from matches.documents import PublishedLineup, Side
from notifier.api import problems
from notifier.api.endpoint import Endpoint
from notifier.models import Scope
from notifier.validation import fields

# `public` lets a proxy keep an answer that needed a key; `Vary` has it keep one for each key.
_CACHEABLE = {"Cache-Control": "public, max-age=1", "Vary": "Authorization"}
_TWO_SIDES = "A lineup needs both sides, and no more."


class NewLineup(fields.Body):
    sides = fields.List(
        child=Side(),
        min_length=2,
        max_length=2,
        error_messages={"min_length": _TWO_SIDES, "max_length": _TWO_SIDES},
    )
    names = fields.Map(
        child=fields.Text(max_length=100),
        max_length=2000,
        default=dict,
        help_text="What messages call each player, by id.",
    )
    force = fields.Flag(default=False, help_text="Publish it even if it looks like a feed's fault.")


class LineupView(Endpoint):
    scopes = (Scope.MATCHES,)

    @extend_schema(responses={200: PublishedLineup, 304: None})
    def get(self, request: Request, match_id: str) -> HttpResponse:
        """The latest lineup, from memory. It honours `If-None-Match`."""
        snapshot = snapshots.get(match_id)
        if not snapshot.body:
            problem = problems.document(404, "no_lineup", "This match has no lineup yet.")
            return problems.respond(problem, _CACHEABLE)
        headers = _CACHEABLE | {"ETag": snapshot.etag}
        held = request.META.get("HTTP_IF_NONE_MATCH", "")
        if snapshot.etag in held or held == "*":
            return HttpResponseNotModified(headers=headers)
        return HttpResponse(snapshot.body, content_type="application/json", headers=headers)

    @extend_schema(request=NewLineup, responses=PublishedLineup)
    def put(self, request: Request, match_id: str) -> Response:
        """Publish or correct the lineup, and alert the people who have an absent player."""
        given = self.read(NewLineup)
        lineup = lineups.publish(schedule.get(match_id), **given)
        return Response(snapshots.document(match_id, lineup))
