from datetime import timedelta

import pytest
from django.utils import timezone

from notifier.codes import Priority
from notifier.models import Notification, Pending
from notifier.monitoring import backlog, latency
from notifier.sending.latency import add as add_latencies
from tests.harness.api import in_seconds


def waiting():
    return {line.queue: line for line in backlog.by_queue() if line.waiting}


@pytest.mark.usefixtures("no_receipt_wait")
def test_backlog_counts_what_is_due_and_not_what_is_planned(api, workers):
    user = api.user()
    api.notify(user, "login_code", {"code": "123456"})
    api.notify(user, "order_shipped", {"orderId": "1"}, sendAt=in_seconds(3600))

    assert {queue: line.rows for queue, line in waiting().items()} == {"critical.sms": 1}

    workers.step()
    assert waiting() == {}


def test_an_outage_that_keeps_setting_work_back_still_shows_its_age(api, sandbox):
    api.notify(api.user(), api.define(["sms"]))
    Notification.objects.update(send_at=timezone.now() - timedelta(minutes=10))
    Pending.objects.update(due_at=timezone.now() + timedelta(seconds=20))

    assert waiting()["transactional.sms"].oldest_seconds == pytest.approx(600, abs=30)


def test_backlog_counts_the_people_of_a_fanout(api, workers):
    api.schedule(api.match(api.crowd(30)), 1800)

    for _ in range(3):
        workers.step(["control"])
    line = waiting()["transactional.push"]

    assert (line.fanouts, line.people) == (1, 30)
    assert line.oldest_seconds > 0


def test_counting_stops_at_its_limit(api, monkeypatch):
    monkeypatch.setattr(backlog, "COUNT_LIMIT", 2)
    user, type = api.user(), api.define()
    for _ in range(3):
        api.notify(user, type)

    line = waiting()["transactional.push"]
    assert (line.rows, line.capped) == (2, True)


def test_percentiles_fall_in_the_right_buckets():
    assert latency.recent(Priority.CRITICAL).percentile(50) is None

    add_latencies(Priority.CRITICAL, [0.04] * 98 + [3, 100_000])

    histogram = latency.recent(Priority.CRITICAL)
    assert histogram == latency.total(Priority.CRITICAL)
    assert 0.025 < histogram.percentile(50) <= 0.05
    assert 2 < histogram.percentile(99) <= 5
    assert histogram.percentile(100) == 7200
