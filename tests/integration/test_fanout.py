from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone

from notifier import accounts
from notifier.codes import AddressKind, Channel, FanoutState, Status
from notifier.deliveries import writes
from notifier.fanout import control, counts, planning
from notifier.models import Account, Chunk, Notification, NotificationType, Recipient
from notifier.notifications import audiences
from notifier.people import contacts
from notifier.runtime.pools import CONTROL


class Everyone(audiences.Audience):
    def keys(self, after, through, limit=None):
        within = Recipient.objects.filter(pk__gt=after, pk__lte=through)
        return list(within.order_by("pk").values_list("pk", flat=True)[:limit])


audiences.KINDS["everyone, in tests"] = Everyone


@pytest.fixture
def start(api):
    def start(**options):
        notification = control.create_notification(
            NotificationType.objects.get(key=api.define(priority="bulk")),
            Channel.PUSH,
            expires_at=timezone.now() + timedelta(hours=1),
            origin={},
        )
        return control.start(notification, "everyone, in tests", {}, **options)

    return start


def test_chunks_cover_every_key_once(api, workers, start):
    api.crowd(2001)
    start()
    workers.run_one(CONTROL)

    chunks = list(Chunk.objects.order_by("after"))
    assert [chunk.size for chunk in chunks] == [1000, 1000, 1]
    assert [c.after for c in chunks] == [0, *(c.through for c in chunks[:-1])]
    assert chunks[-1].through == planning.LAST_KEY


def test_a_chunk_that_has_grown_since_planning_is_split(api, workers, sandbox, start):
    fanout = start()
    workers.run_one(CONTROL)
    fans = api.crowd(3100)
    workers.finish_fanouts()

    assert sorted(message["to"] for message in sandbox.messages()) == sorted(fans)
    assert max(Chunk.objects.values_list("size", flat=True)) < 2 * planning.CHUNK_SIZE
    assert counts.total([fanout.pk]) == counts.Counts(audience=3100, sent=3100)


def test_each_person_counts_once_by_their_best_delivery(api, workers, start):
    for tokens in (["dead-1", "live-1"], ["live-2", "live-3"], ["dead-2"], []):
        api.user(tokens=tokens)
    api.prefer(api.user(), "*", "push", False)
    fanout = start()
    workers.finish_fanouts()

    reasons = {"dead_address": 1, "no_address": 1, "opted_out": 1}
    assert counts.total([fanout.pk]) == counts.Counts(
        5, sent=2, failed=1, skipped=2, reasons=reasons
    )


def test_an_expired_fanout_writes_no_rows_for_those_it_never_reached(api, workers, sandbox, start):
    api.crowd(30)
    fanout = start(budget=10)
    workers.run_until(lambda: counts.total([fanout.pk]).sent == 10)
    Notification.objects.update(expires_at=Now())
    workers.finish_fanouts()

    fanout.refresh_from_db()
    assert fanout.state == FanoutState.EXPIRED
    assert counts.total([fanout.pk]) == counts.Counts(30, sent=10, not_reached=20)
    with connection.cursor() as cursor:
        cursor.execute("SELECT FROM notifier_delivery")
        assert cursor.rowcount == len(sandbox.messages()) == 10


def test_a_shut_account_does_not_use_up_a_paced_fanouts_share(api, workers, sandbox, start):
    for number in range(6):
        device = {"token": f"{number:064}", "platform": "apns"}
        api.call("POST", f"/users/{api.user(tokens=[])['userId']}/devices", device)
    fans = api.crowd(4)
    Account.objects.create(name="ios", disabled=True)
    accounts.forget()
    start(rate=3)

    workers.run_until(lambda: len(sandbox.messages()) == 4)
    assert {message["to"] for message in sandbox.messages()} == set(fans)


def test_loading_people_reads_only_their_own_addresses_on_a_fresh_table(api):
    api.crowd(3000)
    ids = list(Recipient.objects.values_list("pk", flat=True)[:100])
    parameters = {
        "recipients": ids,
        "channel": Channel.PUSH.value,
        "address_kind": AddressKind.DEVICE.value,
        "named": [],
        "attributes": False,
        "profile": True,
        "phone": True,
    }
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM pg_statistic WHERE starelid = 'notifier_address'::regclass")
        cursor.execute("GRANT SELECT ON notifier_address TO CURRENT_USER")  # Drops cached plans.
        cursor.execute(f"EXPLAIN {contacts.SQL.text['contacts']}", parameters)
        plan = str(cursor.fetchall())

    assert "notifier_address_recipient_id" in plan


def test_each_device_keeps_its_own_outcome_and_message_id(api, workers, start):
    api.user(tokens=["live-1", "dead-1", "live-2"])
    start()
    workers.finish_fanouts()

    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT status, confirmed, message_id FROM notifier_delivery ORDER BY address"
        )
        first, dead, second = cursor.fetchall()
    assert (first[:2], second[:2]) == ((Status.SENT, True), (Status.SENT, True))
    assert dead == (Status.FAILED, False, None)
    assert len({first[2], second[2]} - {None}) == 2


def test_acceptances_are_found_by_the_index_on_a_table_without_statistics(api, workers, start):
    api.crowd(5000)
    notification = start().notification
    workers.finish_fanouts()
    parameters = {
        "recipients": list(Recipient.objects.values_list("pk", flat=True)[:1000]),
        "notification": notification.pk,
        "channel": Channel.PUSH.value,
        "day": notification.day,
        "lease": 1,
        "confirmed": True,
        "message_ids": "{}",
    }
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN {writes.SQL.text['accept']}", parameters)
        plan = str(cursor.fetchall())

    assert "Index Cond: ((recipient = ANY" in plan
