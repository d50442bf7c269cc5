"""Keeps each match's lineup in memory, ready to serve."""

import hashlib
from typing import Any, NamedTuple

import orjson

from matches.documents import PublishedLineup
from matches.models import Lineup, Match
from matches.team_sheets import TeamSheet
from notifier.errors import NotFound
from notifier.runtime.memo import Memo


class Snapshot(NamedTuple):
    match_id: int
    # These are empty until a lineup is published.
    body: bytes = b""
    etag: str = ""
    sheet: TeamSheet | None = None

    def absent(self, players: list[str]) -> list[str]:
        return list(filter(self.sheet.is_absent, players)) if self.sheet else []

    def benched(self, players: list[str]) -> list[str]:
        return list(filter(self.sheet.is_benched, players)) if self.sheet else []


def get(key: str, *, check_now: bool = False) -> Snapshot:
    snapshot = _snapshots.get(key, check_now=check_now)
    if snapshot is None:
        raise NotFound("unknown_match", "No match has this id.", field="matchId")
    return snapshot


def forget(key: str) -> None:
    _snapshots.forget(key)


def document(key: str, lineup: Lineup) -> dict[str, Any]:
    return PublishedLineup.serialize(lineup, key=key)


def _load(key: str) -> Snapshot | None:
    columns = [
        "id",
        *(f"lineups__{name}" for name in ("version", "sides", "names", "published_at")),
    ]
    row = Match.objects.filter(key=key).order_by("lineups__version").values_list(*columns).last()
    if row is None:
        return None
    match_id, version, sides, names, published_at = row
    if version is None:
        return Snapshot(match_id)
    lineup = Lineup(version=version, sides=sides, names=names, published_at=published_at)
    body = orjson.dumps(document(key, lineup))
    etag = f'"{hashlib.sha256(body).hexdigest()[:20]}"'
    return Snapshot(match_id, body, etag, TeamSheet.from_sides(sides))


_snapshots = Memo("lineup", _load)
