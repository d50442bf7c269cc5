import threading
from datetime import timedelta

import psycopg
import pytest
from django.db import connection, connections
from django.db.models import F
from django.utils import timezone

from notifier import cleanup
from notifier.codes import AddressState
from notifier.deliveries import partitions
from notifier.housekeeping import retention, sweeping
from notifier.models import (
    Address,
    Chunk,
    DeadLetter,
    DeliveryEvent,
    Notification,
    Pending,
    ProviderMessage,
)
from tests.harness.api import in_seconds
from tests.harness.staff import staff_client
from tests.harness.waiting import wait_until


def days_ago(days):
    return timezone.now().date() - timedelta(days)


def age(days):
    """Moves everything so far into the past."""
    span = timedelta(days)
    partitions.create(days_ago(days))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE notifier_delivery SET day = %s", [days_ago(days)])
        cursor.execute("UPDATE notifier_capcounter SET resets_at = resets_at - %s", [span])
    Address.objects.update(registered_at=F("registered_at") - span)
    for model in (Notification, DeliveryEvent, ProviderMessage, DeadLetter):
        model.objects.update(day=days_ago(days), created_at=F("created_at") - span)
    Notification.objects.update(expires_at=F("expires_at") - span)


def deliveries():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM notifier_delivery")
        return cursor.fetchone()[0]


def cap_counters():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM notifier_capcounter")
        return cursor.fetchone()[0]


def one_off_addresses():
    return set(Address.objects.filter(state=AddressState.ONE_OFF).values_list("value", flat=True))


def another_session():
    parameters = connection.get_connection_params()
    return psycopg.connect(
        **{k: parameters[k] for k in ("host", "port", "user", "password", "dbname")}
    )


@pytest.fixture
def history(api, workers, sandbox):
    """Three texts that were sent, and three that ran out of attempts."""
    user, type = api.user(), api.define(["sms"], maxAttempts=1)
    for fault in ("none", "error"):
        sandbox.switch("twilio", fault=fault)
        for id in [api.notify(user, type) for _ in range(3)]:
            workers.finish(api, id)
    assert min(m.objects.count() for m in (DeliveryEvent, ProviderMessage, DeadLetter)) == 3


def test_old_history_goes_in_batches(history, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_SIZE", 2)
    age(91)

    assert cleanup.run()

    assert days_ago(91) not in partitions.days()
    assert deliveries() == 0
    assert not any(
        m.objects.exists() for m in (Notification, DeliveryEvent, ProviderMessage, DeadLetter)
    )


def test_the_last_day_of_history_stays(history):
    age(90)

    assert cleanup.run()

    assert (deliveries(), Notification.objects.count(), DeliveryEvent.objects.count()) == (6, 6, 3)


def test_a_key_outlives_a_short_history_but_its_content_does_not(api, workers, settings):
    settings.NOTIFIER_RETENTION_DAYS = 1
    user = api.user()
    order = (user, "order_shipped", {"orderId": "7"})
    first = workers.finish(api, api.notify(*order, idempotencyKey="once"))["notificationId"]
    age(30)

    assert cleanup.run()

    assert deliveries() == 0
    assert Notification.objects.get().data is None
    assert api.notify(*order, idempotencyKey="once") == first
    assert [api.notification(first)[name] for name in ("status", "final")] == ["unknown", True]
    page = staff_client().get("/admin/notifier/recipient/", {"q": first}, follow=True)
    assert "What became of it is no longer on record" in page.text
    assert not Pending.objects.exists()


def test_a_day_with_unfinished_work_stays_until_it_has_finished(api, workers, history):
    waiting = api.notify(api.user(), api.define())
    age(91)

    assert cleanup.run()
    assert (deliveries(), Notification.objects.count(), DeliveryEvent.objects.count()) == (6, 7, 3)

    workers.finish(api, waiting)
    assert cleanup.run()
    assert (deliveries(), Notification.objects.count()) == (0, 0)


def test_a_send_scheduled_long_ago_for_tomorrow_stays(api):
    api.notify(api.user(), api.define(), sendAt=in_seconds(86_400))
    Notification.objects.update(created_at=timezone.now() - timedelta(200))

    assert cleanup.run()

    assert Notification.objects.get().data is not None


@pytest.mark.parametrize("kept_days", [1, 90])
@pytest.mark.usefixtures("no_receipt_wait")
def test_a_one_off_address_goes_with_its_delivery(api, workers, settings, kept_days):
    settings.NOTIFIER_RETENTION_DAYS = kept_days
    user, to = api.user(), {"phone": "+12025550143", "email": "unused@example.com"}
    code = api.notify(user, "login_code", {"code": "123456"}, to=to)
    workers.step()
    workers.skip_waits()
    workers.finish(api, code)
    own = set(Address.objects.filter(state=AddressState.ACTIVE))

    age(kept_days)
    assert cleanup.run()
    assert one_off_addresses() == set(to.values())

    age(kept_days + 1)
    assert cleanup.run()
    assert set(Address.objects.all()) == own


def test_an_old_one_off_address_stays_while_a_message_or_its_history_needs_it(
    api, workers, sandbox
):
    to = {"phone": "+12025550143"}
    late = api.notify(api.user(), api.define(["sms"]), to=to, sendAt=in_seconds(60))
    Address.objects.update(registered_at=timezone.now() - timedelta(200))

    assert cleanup.run()
    workers.skip_waits()
    workers.finish(api, late)
    assert cleanup.run()

    assert len(sandbox.messages(to["phone"])) == 1
    assert one_off_addresses() == {to["phone"]}


@pytest.fixture
def capped(api, workers):
    """Five people, each with a cap counter."""
    type = api.define(cap={"count": 1, "perSeconds": 60})
    for id in [api.notify(api.user(), type) for _ in range(5)]:
        workers.finish(api, id)


def test_cap_counters_go_a_stretch_of_people_at_a_time_and_round_again(capped, monkeypatch):
    def left_after_a_round():
        assert cleanup.run()
        return cap_counters()

    monkeypatch.setattr(sweeping, "BATCH_PEOPLE", 1)
    monkeypatch.setattr(sweeping, "BATCHES_PER_RUN", 2)
    assert left_after_a_round() == 5

    age(92)
    assert [left_after_a_round() for _ in range(3)] == [3, 2, 0]


def test_the_sweep_does_not_wait_for_a_counter_that_a_send_holds(capped):
    age(92)
    with another_session() as sender:
        sender.execute("SELECT FROM notifier_capcounter LIMIT 1 FOR UPDATE")
        sweeping.sweep_people()

    assert cap_counters() == 1


def test_an_audience_keeps_its_dedupe_keys_until_it_expires_and_its_counts_after(api, workers):
    match_id = api.match(api.crowd(5))
    api.schedule(match_id, 1800)
    workers.run_until(lambda: api.job(match_id)["counts"]["sent"] == 5)
    workers.finish_fanouts()
    age(91)
    Notification.objects.update(expires_at=timezone.now() + timedelta(1))

    retention.remove_old_history()
    assert deliveries() == 5

    Notification.objects.update(expires_at=timezone.now())
    retention.remove_old_history()
    assert deliveries() == 0
    assert api.job(match_id)["counts"]["sent"] == 5
    assert not any(chunk.members for chunk in Chunk.objects.all())


def test_a_drop_that_waits_for_a_long_reader_holds_up_no_send(api, workers):
    def tidy():
        retention.remove_old_history()
        connections.close_all()

    partitions.create(days_ago(91))
    tidier = threading.Thread(target=tidy)
    with another_session() as reader:
        reader.execute("SELECT count(*) FROM notifier_delivery")
        tidier.start()
        pending = "SELECT FROM pg_inherits WHERE inhdetachpending"
        wait_until(lambda: reader.execute(pending).rowcount)

        sent = workers.finish(api, api.notify(api.user(), api.define()))

        assert sent["status"] == "sent"
        assert tidier.is_alive()
    tidier.join()
    assert days_ago(91) not in partitions.days()


def test_a_drop_that_was_cut_short_is_finished_next_time(monkeypatch):
    monkeypatch.setattr(partitions, "DROP_PATIENCE_SECONDS", 0.1)
    partitions.create(days_ago(91))
    with another_session() as reader:
        reader.execute("SELECT count(*) FROM notifier_delivery")
        assert not cleanup.run()

    assert cleanup.run()
    assert days_ago(91) not in partitions.days()


def test_a_day_gets_its_partition_although_another_schema_has_one_of_that_name():
    day = days_ago(50)
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE SCHEMA other CREATE TABLE {partitions.table_name(day)} ()")
        partitions.create(day)
        cursor.execute("DROP SCHEMA other CASCADE")

    assert day in partitions.days()
