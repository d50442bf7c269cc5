"""Reads one person's teams through Redis, for the rush that follows a push."""

import secrets
from collections.abc import Iterable
from contextlib import suppress

import orjson
from django.db import transaction
from redis import RedisError

from matches import players
from matches.models import Entry
from matches.players import Teams
from notifier.people import recipients
from notifier.runtime import redis_client

CACHE_SECONDS = 30

# A reader leaves a marker before it queries, and fills the cache only if the marker is still
# there. So a write in between, which deletes the key, is never covered by what it replaced.
_MARKER = "reading:"
_FILL = """
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2], 'KEEPTTL') end
"""


def read(match_id: int, user_id: str) -> Teams:
    key, marker, redis = _key(match_id, user_id), None, redis_client.client()
    with suppress(RedisError):
        cached = redis.get(key)
        if isinstance(cached, str) and not cached.startswith(_MARKER):
            return orjson.loads(cached)
        # Readers share a marker, or in a rush each would cancel the fill of the one before.
        marker = cached or _MARKER + secrets.token_hex(8)
        if not cached:
            redis.set(key, marker, ex=CACHE_SECONDS, nx=True)
    teams = _load(match_id, user_id)
    if marker:
        with suppress(RedisError):
            redis.eval(_FILL, 1, key, marker, orjson.dumps(teams).decode())
    return teams


def forget(match_id: int, user_ids: Iterable[str]) -> None:
    """Drop these people's cached teams, once the transaction commits."""

    def drop() -> None:
        with suppress(RedisError):
            redis_client.client().delete(*keys)

    if keys := [_key(match_id, user_id) for user_id in user_ids]:
        transaction.on_commit(drop)


def _load(match_id: int, user_id: str) -> Teams:
    entry = Entry.objects.filter(match=match_id, recipient=recipients.get(user_id))
    stored = entry.values_list("teams", flat=True).first()
    return players.name(stored) if stored else {}


def _key(match_id: int, user_id: str) -> str:
    return f"teams:{match_id}:{user_id}"
