"""Hands chunks to workers, sharing each pool fairly among its fan-outs."""

from django.db import transaction
from redis import RedisError

from notifier.fanout.pacing import RELEASE_AHEAD_SECONDS
from notifier.models import Fanout
from notifier.runtime import heartbeats, waking
from notifier.runtime.pools import QUEUES, queues_of
from notifier.sql import Statements

SQL = Statements(__file__)

# A chunk that no worker has started by then is taken to be lost with Redis.
REQUEUE_SECONDS = 3


def release(queue: str, *, keep_one: bool = False) -> int | None:
    """Hand chunks to the free processes of the pool that does this queue's work.

    With `keep_one`, return one for the caller to send.
    """
    pool = QUEUES[queue].pool
    try:
        processes = sum(heartbeats.workers(pool).values())
    except RedisError:
        return None
    # One process stays free for single notifications.
    places, queues = max(1, processes - 1), queues_of(pool)
    # Whoever frees a place releases the next chunk, so there is no need to wait for the lock.
    if SQL.column("under_way", queues=queues)[0] >= places:
        return None
    chunks: list[int] = []
    with transaction.atomic():
        SQL.run("lock_pool", pool=pool)
        for _ in range(places):
            picked = SQL.rows(
                "release_next", queues=queues, places=places, ahead=RELEASE_AHEAD_SECONDS
            )
            chunks += [chunk for chunk, _ in picked]
            if not picked or picked[0][1]:
                break
        kept = chunks.pop(0) if chunks and keep_one else None
        for chunk in chunks:
            waking.publish("notifier.send_chunk", chunk, queue=pool)
    return kept


def release_all() -> None:
    SQL.run("requeue", seconds=REQUEUE_SECONDS)
    for queue in Fanout.objects.filter(closed_at=None).values_list("queue", flat=True).distinct():
        release(queue)
