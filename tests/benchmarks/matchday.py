"""Matches whose entrants have three teams each, and whose lineup is known."""

import random

_SIDES = {side: [f"{side}-{number}" for number in range(26)] for side in ("north", "south")}
# These many people's teams go through the API, and everyone else's are copies of theirs.
_ORIGINALS = 200

_COPY = """
INSERT INTO matches_entry (match_id, recipient_id, teams, players)
SELECT e.match_id, {first} + {step} * n, e.teams, e.players FROM generate_series({{0}}, {{1}}) n
CROSS JOIN LATERAL (
    SELECT * FROM matches_entry
    WHERE match_id = {match} AND recipient_id = {first} + {step} * mod(n, {originals}) OFFSET 0
) e
"""


def teams():
    likely = [player for squad in _SIDES.values() for player in squad[:13]]
    return [{"teamId": f"team-{n}", "players": random.sample(likely, 11)} for n in range(3)]


def first_side():
    north, south = _SIDES.values()
    return [
        {"name": "north", "playing": north[:11], "substitutes": north[11:12], "squad": north},
        {"name": "south", "playing": None, "squad": south},
    ]


def enter(world, last, first=1, *, step=1, lineup=True):
    """A match without a time yet, which people `first` to `last` have entered."""
    match_id, entrants = world.api.match([]), range(first, last + 1, step)
    entries = [{"userId": f"u{number}", "teams": teams()} for number in entrants[:_ORIGINALS]]
    world.api.call("POST", f"/matches/{match_id}/entries", {"entries": entries})
    [(match,)] = world.sql(
        "UPDATE matches_match SET entrants = %s WHERE key = %s RETURNING id",
        [len(entrants), match_id],
    )
    copy = _COPY.format(match=match, first=first, step=step, originals=_ORIGINALS)
    world.in_halves(copy, _ORIGINALS, len(entrants) - 1)
    sides = [{"name": name, "playing": squad[:11]} for name, squad in _SIDES.items()]
    if lineup:
        world.api.call("PUT", f"/matches/{match_id}/lineup", {"sides": sides})
    return match_id
