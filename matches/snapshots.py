"""Keeps each match's lineup in memory, ready to serve."""

import hashlib
from typing import Any, NamedTuple

import orjson

from matches.documents import PublishedLineup
from matches.models import Lineup, Match
from notifier.errors import NotFound
from notifier.runtime.memo import Memo


class Snapshot(NamedTuple):
    match_id: int
    # These are empty until a lineup is published.
    body: bytes = b""
    etag: str = ""
    playing: frozenset[str] = frozenset()

    def absent(self, players: list[str]) -> list[str]:
        return [player for player in players if player not in self.playing] if self.body else []


def get(key: str, *, check_now: bool = False) -> Snapshot:
    snapshot = _snapshots.get(key, check_now=check_now)
    if snapshot is None:
        raise NotFound("unknown_match", "No match has this id.", field="matchId")
    return snapshot


def forget(key: str) -> None:
    _snapshots.forget(key)


def document(key: str, lineup: Lineup) -> dict[str, Any]:
    return PublishedLineup.of(lineup, key=key)


def _load(key: str) -> Snapshot | None:
    columns = ("id", "lineups__version", "lineups__sides", "lineups__published_at")
    row = Match.objects.filter(key=key).order_by("lineups__version").values_list(*columns).last()
    if row is None:
        return None
    match_id, version, sides, published_at = row
    if version is None:
        return Snapshot(match_id)
    lineup = Lineup(version=version, sides=sides, published_at=published_at)
    body = orjson.dumps(document(key, lineup))
    playing = frozenset(player for side in sides for player in side["playing"])
    return Snapshot(match_id, body, f'"{hashlib.sha256(body).hexdigest()[:20]}"', playing)


_snapshots = Memo("lineup", _load)
