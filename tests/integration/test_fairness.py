"""Within a queue, callers and types take turns."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from notifier.api import api_keys
from notifier.models import Pending, Scope
from notifier.sending import drain, recorder, streams
from tests.factories import CallerFactory
from tests.harness.api import Api

QUEUE = "transactional.push"


def flood(api, type, count):
    user = api.user()
    bodies = [
        {"userId": user["userId"], "type": type, "idempotencyKey": uuid4().hex}
        for _ in range(count)
    ]
    api.call("POST", "/notifications/batch", {"notifications": bodies})
    return user


def one_batch():
    taken = drain.drain(QUEUE)
    assert recorder.get().flush(30)
    return taken


@pytest.mark.parametrize("differs_by", ["caller", "type"])
def test_a_single_goes_first_in_the_next_batch_and_the_batch_is_full(api, workers, differs_by):
    type, user = api.define(), api.user()
    flood(api, type, 500)
    if differs_by == "caller":
        Api(api_keys.issue(CallerFactory(), Scope.values)[1]).notify(user, type)
    else:
        api.notify(user, api.define())

    rows = drain._take(QUEUE, 10)
    assert len(rows) == drain.BATCH_SIZE
    assert Pending.objects.latest("id").pk in [row.id for row in rows[:2]]


def test_two_backlogs_share_a_batch_and_each_goes_oldest_first(api, workers, sandbox):
    users = [flood(api, api.define(), 300) for _ in range(2)]
    Pending.objects.filter(pk=Pending.objects.latest("id").pk).update(
        due_at=timezone.now() - timedelta(hours=1)
    )
    workers.tick()
    oldest = Pending.objects.earliest("due_at").pk
    one_batch()

    assert [len(sandbox.messages(user["token"])) for user in users] == [100, 100]
    assert not Pending.objects.filter(pk=oldest).exists()


def test_the_shortcut_past_dead_rows_misses_nothing_for_long(api, workers, monkeypatch):
    user, type = api.user(), api.define()
    monkeypatch.setattr(streams, "_shortcuts", {})
    monkeypatch.setattr(streams, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(streams, "_REST_FACTOR", 100_000)
    assert streams.due(QUEUE) == []

    api.notify(user, type)
    assert len(streams.due(QUEUE)) == 1
    Pending.objects.update(due_at=timezone.now() - timedelta(hours=1))
    assert streams.due(QUEUE) == []
    streams._shortcuts[QUEUE] = streams._shortcuts[QUEUE]._replace(good_until=0)
    assert len(streams.due(QUEUE)) == len(streams.due(QUEUE)) == 1
