import threading

from notifier.runtime import redis_client, waking
from notifier.runtime.pools import SENDING_QUEUES
from tests.harness.waiting import wait_until


def test_pooled_wakes_reach_every_queue_once(sandbox, monkeypatch):
    monkeypatch.setattr(waking, "_pooled", threading.Event())
    waking.pool_wakes()
    redis = redis_client.client()

    for queue in SENDING_QUEUES:
        waking.wake([queue])

    wait_until(lambda: all(map(redis.llen, SENDING_QUEUES)))
    assert [redis.llen(queue) for queue in SENDING_QUEUES] == [1] * len(SENDING_QUEUES)
