"""Saving entries, and reading one person's teams."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from matches import entries, entry_checks, schedule, snapshots, teams
from matches.documents import Team
from notifier.api import bodies
from notifier.api.endpoint import Endpoint
from notifier.api.imports import RefusedRow
from notifier.errors import Invalid
from notifier.imports.files.rows import Refused
from notifier.models import Scope
from notifier.validation import fields


class Entry(fields.Body):
    userId = fields.Identifier()
    teams = fields.List(child=Team(), max_length=entry_checks.MAX_TEAMS)


class Entries(fields.Body):
    entries = fields.Items(Entry, limit=10_000)


class SavedEntries(fields.Document):
    saved = serializers.IntegerField()
    refused = RefusedRow(many=True)


class TeamState(Team):
    absent = serializers.ListField(
        child=serializers.CharField(), help_text="Empty until the lineup is published."
    )
    benched = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Its substitutes, if it has any."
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
                refused.append(Refused.build(row, error.field or "", error.detail))
        refused += entries.save(schedule.get(match_id), checked)
        return Response(
            SavedEntries.serialize(saved=len(items) - len(refused), refused=sorted(refused))
        )


class TeamsView(Endpoint):
    scopes = (Scope.MATCHES,)

    @extend_schema(responses=TeamState(many=True))
    def get(self, request: Request, match_id: str, user_id: str) -> Response:
        """A user's teams, each with its absent players."""
        snapshot = snapshots.get(match_id, check_now=True)
        document = [
            _team_state(snapshot, team, players)
            for team, players in teams.read(snapshot.match_id, user_id).items()
        ]
        return Response(document, headers={"Cache-Control": "private, no-cache"})


def _team_state(snapshot: snapshots.Snapshot, team: str, players: list[str]) -> dict[str, Any]:
    state = {"team": team, "players": players, "absent": snapshot.absent(players)}
    if benched := snapshot.benched(players):
        state["benched"] = benched
    return TeamState.serialize(state)
