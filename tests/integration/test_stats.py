"""The daily counts follow the deliveries, whatever happens to those."""

import random
from collections import Counter
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from notifier import accounts, deliveries
from notifier.api.stats import today
from notifier.codes import Channel, Reason, Status
from notifier.deliveries import partitions
from notifier.errors import Refusal
from notifier.models import DeadLetter, Lease, NotificationType
from notifier.people import unsubscribe_links
from notifier.providers.base import Receipt, Reply, Report
from notifier.restores import holding
from notifier.runtime import redis_client
from notifier.sending import dead_letters, outcomes, receipts
from notifier.stats import backfill, journal
from tests.harness import stats
from tests.harness.campaigns import Campaign
from tests.harness.exports import drop_today
from tests.harness.providers import use_providers
from tests.harness.staff import staff_client, text_of

SEED = 2
TWO_SEGMENTS = "x" * 200
ACCOUNTS = {Channel.PUSH: "android", Channel.EMAIL: "mail", Channel.SMS: "sms-main"}


def sql(statement, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def stored():
    rows = sql(f"SELECT {deliveries.COLUMNS} FROM notifier_delivery ORDER BY 1, 2, 3")
    return [deliveries.Delivery(*row) for row in rows]


def report(delivery, kind):
    receipt = Receipt(kind, kind.value, delivery.key.reference(delivery.attempts), "id")
    if kind == Report.COMPLAINT:
        receipt = receipt._replace(detail="complained")
    receipts.take(accounts.named(ACCOUNTS[delivery.channel]), [receipt])


def counted(api, *names, by=""):
    """Today's figures, each after the values that it is grouped by."""
    journal.roll_up()
    dimensions = by.split(",") if by else []
    return [
        tuple(row[name] for name in [*dimensions, *names]) for row in api.get(f"/stats?by={by}")
    ]


@pytest.fixture(autouse=True)
def no_receipts(sandbox):
    sandbox.switch("vonage", receipts="none")


class Walk:
    """Takes random steps among all that can change a delivery."""

    def __init__(self, seed, api, workers, sandbox, monkeypatch):
        self.random, self.api, self.workers = random.Random(seed), api, workers
        self.sandbox, self.monkeypatch = sandbox, monkeypatch
        self.users = [api.user(), api.user(), api.user(tokens=["dead"], phone=None)]
        self.types = [
            api.define(["sms", "push"], maxAttempts=2, retrySeconds=600, onUnknown=policy)
            for policy in ("hold", "resend")
        ]

    def send(self):
        fault = self.random.choice(["none", "error", "take_and_drop", "take_and_500"])
        self.sandbox.switch(self.random.choice(["twilio", "fcm"]), fault=fault)
        self._notify()
        self.workers.step()

    def campaign(self):
        Campaign(self.api, [user["userId"] for user in self.users]).start()
        self.workers.finish_fanouts()

    def retry(self):
        # This closes the circuits that the faults have opened.
        redis_client.client().flushall()
        self.workers.skip_waits()
        self.workers.step()

    def receipt(self):
        kinds = [Report.DELIVERED, Report.UNDELIVERED, Report.TAKEN, Report.THROTTLED]
        tried = [delivery for delivery in stored() if delivery.attempts]
        for delivery in self.random.sample(tried, min(2, len(tried))):
            report(delivery, self.random.choice(kinds))

    def replay(self):
        for letter in DeadLetter.objects.order_by("pk")[:2]:
            with suppress(Refusal):
                dead_letters.replay(letter.key, author="test")

    def settle(self):
        for letter in DeadLetter.objects.filter(status=Status.UNKNOWN).order_by("pk")[:1]:
            dead_letters.settle_unknown(letter.key, arrived=self.random.random() < 0.5, author="")

    def crash(self):
        """The worker's transaction is lost, and with it the outcomes that it had written."""
        store = outcomes.store
        self._notify()
        with self.monkeypatch.context() as crashing:
            crashing.setattr(outcomes, "store", lambda answers: (store(answers), 1 / 0))
            self.workers.step()
        Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
        self.workers.tick()

    def cancel(self):
        self.api.call("DELETE", f"/notifications/{self._notify()}")

    def erase(self):
        self.api.call("DELETE", f"/users/{self.users.pop(0)['userId']}")
        self.users.append(self.api.user())

    def restore(self):
        self._notify()
        with transaction.atomic():
            holding.hold_unsent(timezone.now())

    def _notify(self):
        return self.api.notify(self.random.choice(self.users), self.random.choice(self.types))


def test_the_counts_agree_with_the_deliveries_after_every_step(api, workers, sandbox, monkeypatch):
    walk = Walk(SEED, api, workers, sandbox, monkeypatch)
    steps = [walk.send, walk.retry, walk.receipt] * 6 + [walk.replay, walk.settle, walk.crash] * 3
    steps += [walk.cancel, walk.erase, walk.restore] * 2
    walk.random.shuffle(steps)
    seen = set()

    for step in [walk.campaign, *steps]:
        step()
        assert sql(stats.DISAGREEMENTS) == [], step.__name__
        seen |= {Reason(delivery.reason).code for delivery in stored()}

    assert seen >= {"undelivered", "no_answer", "worker_lost", "replayed", "restored", "cancelled"}
    ended = Counter(Status(delivery.status).code for delivery in stored())
    ended["sent"] += ended["delivered"]
    names = ("sent", "delivered", "failed", "skipped", "unknown", "cancelled")
    assert counted(api, *names) == [tuple(ended[name] for name in names)]


def test_the_counts_outlive_erasure_and_retention(api, workers):
    user, type = api.user(), api.define(["push", "sms"], body=TWO_SEGMENTS)
    workers.finish(api, api.notify(user, type))

    api.call("DELETE", f"/users/{user['userId']}")
    partitions.create(drop_today())

    assert counted(api, "sent", "segments", by="type,channel,account") == [
        (type, "push", "android", 1, 0),
        (type, "sms", "sms-main", 1, 2),
    ]


def test_each_accepted_attempt_is_charged_once_at_the_price_of_its_time(api, workers, sandbox):
    prices = {"sms-main": {"price": 0.0079}, "sms-backup": {"price": 0.1}, "mail": {"price": 1e-4}}
    use_providers(sandbox, prices)
    type = api.define(["sms", "email"], priority="critical", body=TWO_SEGMENTS)
    notification = api.notify(api.user(), type)
    workers.run_until(lambda: [d.status for d in stored()] == [Status.SENT] * 2)

    report(stored()[1], Report.UNDELIVERED)
    workers.run_until(lambda: len(sandbox.messages()) == 3)
    for kind in (Report.UNDELIVERED, Report.DELIVERED, Report.DELIVERED):
        report(stored()[1], kind)
    workers.finish(api, notification)
    journal.roll_up()
    use_providers(sandbox, {"mail": {"price": 1}})
    workers.finish(api, api.notify(api.user(), api.define(["email"])))

    assert counted(api, "sent", "segments", "cost", by="account") == [
        ("mail", 2, 0, 1.0001),
        ("sms-backup", 1, 2, 0.2),
        ("sms-main", 0, 2, 0.0158),
    ]


def test_accounts_without_receipts_are_left_out_of_the_delivery_rate(api, workers):
    type = api.define(["sms", "push"])
    for token in ("dead", "second", "third", "fourth"):
        workers.finish(api, api.notify(api.user(tokens=[token]), type))
    texts = [delivery for delivery in stored() if delivery.channel == Channel.SMS]
    for text, kind in zip(texts, [Report.DELIVERED] * 2 + [Report.UNDELIVERED], strict=False):
        report(text, kind)

    assert counted(api, "sent", "deliveryRate", "failures", by="channel") == [
        ("push", 3, None, {"dead_address": 1}),
        ("sms", 3, 0.5, {"undelivered": 1}),
    ]
    assert counted(api, "deliveryRate") == [(0.5,)]


def test_opt_outs_and_complaints_count_once_and_imported_ones_never(api, workers):
    type, users = api.define(["email"], priority="bulk"), [api.user() for _ in range(4)]
    for user in users:
        workers.finish(api, api.notify(user, type))
    mails, type_id = stored(), NotificationType.objects.get(key=type).pk
    link = unsubscribe_links.link(mails[2].recipient, type_id, Channel.EMAIL)
    stranger = Receipt(Report.COMPLAINT, "complained", address="long-ago@example.com")
    leavers = "address,cause\na@example.com,complaint\nb@example.com,unsubscribe\n"

    for _ in range(2):
        report(mails[0], Report.COMPLAINT)
        report(mails[1], Report.UNSUBSCRIBED)
        assert Client().post(link).status_code == 200
        api.prefer(users[3], "weekly_digest", "*", False)
        receipts.take(accounts.named("mail"), [stranger])
        receipts.take(accounts.named("sms-main"), [Reply(users[0]["phone"], "STOP")])
    api.prefer(users[3], "weekly_digest", "*", True)
    api.call("POST", "/suppressions/import", raw=leavers, content_type="text/csv")

    assert counted(api, "optOuts", "complaints", by="type,channel,account") == [
        (None, "email", "mail", 0, 1),
        (None, "sms", "sms-main", 1, 0),
        (type, "email", None, 1, 0),
        (type, "email", "mail", 1, 1),
        ("weekly_digest", None, None, 1, 0),
    ]


def test_history_is_counted_once_though_it_changes_meanwhile(api, workers, monkeypatch):
    type, users = api.define(["sms", "email"], body=TWO_SEGMENTS), [api.user() for _ in range(3)]
    for user in users:
        workers.finish(api, api.notify(user, type))
    report(stored()[0], Report.COMPLAINT)
    api.call("DELETE", f"/users/{users[1]['userId']}")
    # This is how the migration leaves a release's deliveries.
    sql("UPDATE notifier_delivery SET type = NULL, segments = 0, complained = false")
    sql("DELETE FROM notifier_statsjournal; DELETE FROM notifier_dailycount")
    sql("INSERT INTO notifier_statsbackfill (day) VALUES (%s), (%s)", today(), "2020-01-01")
    monkeypatch.setattr(backfill, "BATCH_SIZE", 1)
    monkeypatch.setattr(backfill, "_SLICE_SECONDS", 0)

    backfill.count_history()
    for text in stored()[1], stored()[5]:
        report(text, Report.DELIVERED)
    assert counted(api, "sent", "delivered") == [(2, 1)]
    assert "still being counted" in text_of(staff_client().get("/admin/notifier/dailycount/"))
    workers.run_until(lambda: not backfill.incomplete_through())

    # Erasure took the record of one text's length, which then counts as the least it can be.
    assert counted(api, "sent", "delivered", "segments", "complaints", by="type") == [
        (type, 6, 2, 5, 1)
    ]


def test_sending_does_not_wait_for_a_roll_up(api, workers):
    type = api.define()
    workers.finish(api, api.notify(api.user(), type))
    notification = api.notify(api.user(), type)

    with closing(connection.copy()) as other, other.cursor() as cursor:
        cursor.execute(
            "BEGIN; LOCK notifier_dailycount; SELECT FROM notifier_statsjournal FOR UPDATE"
        )
        while workers.run_one("transactional.push"):
            pass
        assert api.notification(notification)["status"] == "sent"

    assert counted(api, "sent") == [(2,)]
