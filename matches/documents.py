"""Teams and lineups as JSON."""

from typing import Any

from matches import entry_checks
from notifier.validation import fields


class Team(fields.Body):
    teamId = fields.Identifier(source="team")
    players = fields.List(
        child=fields.Identifier(), min_length=1, max_length=entry_checks.MAX_PLAYERS
    )


class MatchEntry(fields.Document):
    matchId = fields.Text(source="match")
    teams = Team(many=True)


def _players(**options: Any) -> fields.Distinct:
    return fields.Distinct(child=fields.Identifier(), max_length=1000, **options)


class Side(fields.Body):
    name = fields.Text(max_length=200)
    playing = _players(allow_null=True, help_text="Null until this side is announced.")
    substitutes = _players(required=False, help_text="Neither playing nor absent.")
    squad = _players(
        required=False, help_text="While one side is announced, only its squad can be absent."
    )


class PublishedLineup(fields.Document):
    matchId = fields.Text(source="key")
    version = fields.Whole()
    publishedAt = fields.Moment(source="published_at")
    sides = Side(many=True)
    names = fields.Map(child=fields.Text())
