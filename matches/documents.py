"""Teams and lineups as JSON."""

from rest_framework import serializers

from matches import entry_checks
from notifier.validation import fields


class Team(fields.Body):
    teamId = fields.Identifier(source="team")
    players = serializers.ListField(
        child=fields.Identifier(), min_length=1, max_length=entry_checks.MAX_PLAYERS
    )


class MatchEntry(fields.Document):
    matchId = fields.Text(source="match")
    teams = Team(many=True)


class Side(fields.Body):
    name = fields.Text(max_length=200)
    playing = fields.Distinct(child=fields.Identifier(), max_length=1000)


class PublishedLineup(fields.Document):
    matchId = fields.Text(source="key")
    version = fields.Whole()
    publishedAt = fields.Moment(source="published_at")
    sides = Side(many=True)
