"""Within a queue, callers and types take turns."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection, transaction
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


@pytest.fixture
def shortcut(monkeypatch):
    """Makes two looks seem slow, which opens the shortcut."""
    monkeypatch.setattr(streams, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(streams, "_REST_FACTOR", 100_000)
    assert streams.due(QUEUE) == streams.due(QUEUE) == []


def test_the_shortcut_finds_new_streams_around_the_known_ones(api, shortcut):
    user, types = api.user(), [api.define() for _ in range(5)]
    for count, place in enumerate([1, 3, 0, 2, 4], 1):
        api.notify(user, types[place])
        assert len(streams.due(QUEUE)) == count


def test_the_shortcut_jumps_over_a_known_streams_old_rows(api, shortcut):
    api.notify(api.user(), api.define())
    [head], row = streams.due(QUEUE), Pending.objects.values().get()
    Pending.objects.bulk_create(
        Pending(**row | {"id": None, "due_at": head.due_at - timedelta(minutes=minutes)})
        for minutes in range(1, 20_000)
    )

    def index_pages_read():
        so_far = "SELECT pg_stat_get_xact_blocks_fetched('pending_waiting'::regclass)"
        with transaction.atomic(), connection.cursor() as cursor:
            [(before,)] = cursor.execute(so_far)
            assert streams.due(QUEUE) == [head]
            [(after,)] = cursor.execute(so_far)
        return after - before

    when_known = index_pages_read()
    streams._memories[QUEUE].streams = frozenset()
    assert 5 * when_known < index_pages_read()


def test_the_shortcut_past_dead_rows_misses_nothing_for_long(api, shortcut):
    api.notify(api.user(), api.define())
    assert len(streams.due(QUEUE)) == 1
    Pending.objects.update(due_at=timezone.now() - timedelta(hours=1))
    assert streams.due(QUEUE) == []
    streams._memories[QUEUE].shortcut_until = 0
    assert len(streams.due(QUEUE)) == len(streams.due(QUEUE)) == 1
