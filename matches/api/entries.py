"""Saving entries, and reading one person's teams."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from matches import entries, entry_checks, schedule, snapshots, teams
from notifier.api import bodies, fields
from notifier.api.endpoint import Endpoint
from notifier.api.imports import RefusedRow
from notifier.errors import Invalid
from notifier.imports.rows import Refused
from notifier.models import Scope


class Team(fields.Body):
    teamId = fields.Identifier()
    players = serializers.ListField(
        child=fields.Identifier(), min_length=1, max_length=entry_checks.MAX_PLAYERS
    )


class Entry(fields.Body):
    userId = fields.Identifier()
    teams = serializers.ListField(child=Team(), max_length=entry_checks.MAX_TEAMS)


class Entries(fields.Body):
    entries = fields.Items(Entry, limit=10_000)


class SavedEntries(serializers.Serializer):
    saved = serializers.IntegerField()
    refused = RefusedRow(many=True)


class TeamState(Team):
    absent = serializers.ListField(
        child=serializers.CharField(), help_text="Empty until the lineup is published."
    )


class EntriesView(Endpoint):
    scopes = (Scope.MATCHES,)
    max_body_bytes = 32 * bodies.MEGABYTE

    @extend_schema(request=Entries, responses=SavedEntries)
    def post(self, request: Request, match_id: str) -> Response:
        """Replace these users' teams. No teams withdraws an entry. A bad one spoils no other."""
        items = self.read(Entries, check_items=False)["entries"]
        checked, refused = [], []
        for row, item in enumerate(items, 1):
            try:
                checked.append(entry_checks.entry(row, item))
            except Invalid as error:
                refused.append(Refused.of(row, error.field or "", error.detail))
        refused += entries.save(schedule.get(match_id), checked)
        lines = [line.document() for line in sorted(refused)]
        return Response({"saved": len(items) - len(refused), "refused": lines})


class TeamsView(Endpoint):
    scopes = (Scope.MATCHES,)

    @extend_schema(responses=TeamState(many=True))
    def get(self, request: Request, match_id: str, user_id: str) -> Response:
        """A user's teams, each with its absent players."""
        snapshot = snapshots.get(match_id, check_now=True)
        document = [
            {"teamId": team, "players": players, "absent": snapshot.absent(players)}
            for team, players in teams.read(snapshot.match_id, user_id).items()
        ]
        return Response(document, headers={"Cache-Control": "private, no-cache"})
