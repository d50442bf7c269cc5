"""Refuses a lineup that looks like a feed's fault, or everyone would hear of absences."""

from matches import players
from matches.models import Match
from matches.team_sheets import Side, TeamSheet, listed
from notifier.errors import Refusal
from notifier.sql import Statements

SQL = Statements(__file__)

# With fewer entrants, a few odd teams could hold most of the picks.
_ENOUGH_ENTRANTS = 100
_SAMPLE_SIZE = 2000
_PARTS = ("squad", "playing", "substitutes")


def check(match: Match, sides: list[Side]) -> None:
    _check_sides(sides)
    sheet = TeamSheet.from_sides(sides)
    if match.entrants and (sheet.is_complete or sheet.left_out):
        _check_anyone_holds(match, sides, sheet)
        if match.entrants >= _ENOUGH_ENTRANTS:
            _check_most_play(match, sheet)


def _check_sides(sides: list[Side]) -> None:
    for index, side in enumerate(sides):
        if side["playing"] == []:
            detail = "This side has no players. Until it is announced, send `playing: null`."
            raise Refusal("side_missing", detail, field=f"sides[{index}].playing")
    for part in _PARTS:
        for index, (side, other) in enumerate([sides, sides[::-1]]):
            if shared := listed([side], part) & listed([other], *_PARTS):
                detail = f"{min(shared)} is listed for both sides."
                raise Refusal("player_on_both_sides", detail, field=f"sides[{index}].{part}")


def _check_anyone_holds(match: Match, sides: list[Side], sheet: TeamSheet) -> None:
    named = sheet.present if sheet.is_complete else sheet.present | listed(sides, "squad")
    known = players.numbers(match, named.__contains__)
    if not (known and SQL.rows("anyone_holds", match=match.pk, players=known)):
        detail = (
            "No team in this match holds any of these players, so the ids may be of another match "
            "or feed. If they are right, send `force: true`."
        )
        raise Refusal("lineup_matches_no_team", detail, field="sides")


def _check_most_play(match: Match, sheet: TeamSheet) -> None:
    absent = players.numbers(match, sheet.is_absent)
    (share,) = SQL.column("share_of_picks", match=match.pk, players=absent, limit=_SAMPLE_SIZE)
    if share and share > 0.5:
        detail = (
            f"{share:.0%} of the entrants' picks would be absent, so the lineup may be incomplete. "
            "If it is right, send `force: true`."
        )
        raise Refusal("lineup_implausible", detail, field="sides")
