"""Hands chunks to workers, sharing each queue fairly among its fan-outs."""

from django.db import transaction
from redis import RedisError

from notifier.fanout.pacing import RELEASE_AHEAD_SECONDS
from notifier.models import Fanout
from notifier.runtime import heartbeats, waking
from notifier.sql import Statements

SQL = Statements(__file__)

# A chunk that no worker has started by then is taken to be lost with Redis.
REQUEUE_SECONDS = 3


def release(queue: str, *, keep_one: bool = False) -> int | None:
    """Queue chunks for a pool's free processes.

    With `keep_one`, return one for the caller to send.
    """
    try:
        processes = sum(heartbeats.workers(queue).values())
    except RedisError:
        return None
    # One process stays free for single notifications.
    places = max(1, processes - 1)
    chunks: list[int] = []
    with transaction.atomic():
        SQL.run("lock_queue", queue=queue)
        for _ in range(places):
            picked = SQL.rows(
                "release_next", queue=queue, places=places, ahead=RELEASE_AHEAD_SECONDS
            )
            chunks += [chunk for chunk, _ in picked]
            if not picked or picked[0][1]:
                break
        kept = chunks.pop(0) if chunks and keep_one else None
        for chunk in chunks:
            waking.publish("notifier.send_chunk", chunk, queue=queue)
    return kept


def release_all() -> None:
    SQL.run("requeue", seconds=REQUEUE_SECONDS)
    for queue in Fanout.objects.filter(closed_at=None).values_list("queue", flat=True).distinct():
        release(queue)
