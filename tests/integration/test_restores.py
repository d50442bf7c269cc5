"""What follows a restore. Each test makes a real one, under this process's open connection."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from io import StringIO

import psycopg
import pytest
from django.core.management import call_command
from django.db import OperationalError, close_old_connections, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import F
from django.utils import timezone
from redis import ConnectionError as RedisAway

from config.database import base
from notifier import cleanup
from notifier.delivery_keys import read_public_id
from notifier.models import (
    ConsentChange,
    DatabaseState,
    DeadLetter,
    NotificationType,
    Pending,
    Recipient,
    Restore,
)
from notifier.people import suppressions
from notifier.people.hashes import of_address
from notifier.restores import detection, high_water, sequences
from notifier.runtime import redis_client
from notifier.sending import drain
from tests.harness.api import in_seconds, outcomes
from tests.harness.backups import Dump, on_server
from tests.harness.broadcasts import Broadcast, follow
from tests.harness.campaigns import Campaign, once_each, people, received
from tests.harness.digests import gathering
from tests.harness.pgbouncer import running_pgbouncer
from tests.harness.staff import form_data, staff_client, text_of
from tests.harness.triggers import event, fall_due, history, report_all, triggered

HELD = ("unknown", "restored")


@pytest.fixture(autouse=True)
def usual_ids(db, monkeypatch):
    """Other tests get their small ids back."""
    before = sequences.last_values()
    monkeypatch.setattr(high_water, "_redis_rests_until", 0)
    yield
    values = [max(1, value) for value in before.values()]
    sequences.SQL.run("set", names=list(before), values=values)


@pytest.fixture
def url():
    return "postgresql://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**connection.settings_dict)


@pytest.fixture
def back_up(url, tmp_path):
    """Takes a dump, and returns a function that restores it."""

    def take():
        dump = Dump(url, tmp_path)

        def restore(*options):
            dump.restore(*options)
            close_old_connections()

        restore.dump = dump
        return restore

    return take


@pytest.fixture
def copy_files(url):
    """The same for a copy of the database's files, which keeps its identity as a replica does."""
    hang_up = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'notifier'"

    def restore():
        on_server(url, "DROP DATABASE notifier WITH (FORCE)")
        on_server(url, "CREATE DATABASE notifier TEMPLATE copy")
        close_old_connections()

    def take():
        connection.close()
        on_server(url, hang_up, "CREATE DATABASE copy TEMPLATE notifier")
        return restore

    yield take
    on_server(url, "DROP DATABASE IF EXISTS copy")


@pytest.fixture
def quick_back_up(copy_files):
    """A quicker backup than a dump, for tests of what follows the noticing."""

    def take():
        restore = copy_files()
        tick(detection.TOLERATED_TICKS + 1)
        return restore

    return take


def tick(times):
    for _ in range(times):
        detection.count_tick()


def forget_ticks():
    """As if the process were new."""
    high_water._remembered_tick = 0


def by_hand(*options):
    call_command("restored", *options, stdout=(output := StringIO()))
    return output.getvalue()


def charges(api, channels=("email",), **policy):
    return api.define(channels, onUnknown="hold", **policy)


def test_no_id_is_issued_twice_though_one_backup_is_restored_twice(api, workers, sandbox, back_up):
    type, issued = api.define(["email"], priority="bulk"), []
    restore = back_up()
    for round in range(3):
        if round:
            restore()
            redis_client.client().flushall()
            by_hand("--release")
        sent = api.notify(api.user(), type)
        workers.finish(api, sent)
        issued.append((sent, *read_public_id(sent), sandbox.messages()[-1]["id"]))

    assert [len(set(column)) for column in zip(*issued, strict=True)] == [3, 3, 3, 3]
    found = [api.request("GET", f"/notifications/{sent}").status_code for sent, *_ in issued]
    assert found == [404, 404, 200]


def test_narrow_ids_pass_those_that_redis_has_seen(api, quick_back_up):
    restore, types, campaigns = quick_back_up(), [], []
    for _ in range(3):
        types.append(NotificationType.objects.get(key=api.define()).pk)
        campaigns.append(int(Campaign(api, people(api, 1)).read()["campaignId"]))
        tick(1)
        restore()

    assert types == sorted(set(types))
    assert campaigns == sorted(set(campaigns))


def test_ids_still_fit_when_the_clock_is_centuries_ahead(api, workers):
    sequences.move_on(timezone.now() + timedelta(days=365 * 500), {})

    assert workers.finish(api, api.notify(api.user(), api.define()))["status"] == "sent"
    assert Campaign(api, people(api, 2)).start().reaches("finished", workers)["counts"]["sent"] == 2


def test_cursors_from_after_the_backup_are_gone_and_earlier_ones_carry_on(api, quick_back_up):
    def complain(name):
        suppressions.note_complaint(f"{name}@example.com")
        return api.get("/changes")["next"]

    def read(cursor):
        answer = api.request("GET", f"/changes?after={cursor}")
        if answer.status_code != 200:
            return answer.status_code, answer.json()["code"]
        return [change["addressHash"] for change in answer.json()["changes"]]

    def hashes(*names):
        return [of_address(f"{name}@example.com") for name in names]

    behind, level = complain("a"), complain("b")
    restore = quick_back_up()
    lost = [complain("c")]
    restore()
    lost.append(complain("d"))
    restore()
    assert [read(cursor) for cursor in lost] == [(410, "cursor_expired")] * 2
    resumed = api.get(f"/changes?after={level}")["next"]
    newest = [complain(name) for name in "efg"][-1]

    assert [read(cursor) for cursor in lost] == [(410, "cursor_expired")] * 2
    assert read(behind) == hashes(*"befg")
    assert read(level) == read(resumed) == hashes(*"efg")
    assert read(newest) == []

    ConsentChange.objects.filter(position__lte=level).update(at=F("at") - timedelta(days=100))
    assert cleanup.run()
    assert (read(behind), read(level)) == ((410, "cursor_expired"), hashes(*"efg"))


def test_a_charge_that_went_after_the_backup_is_held_and_a_code_goes(
    api, workers, sandbox, back_up
):
    user, type = api.user(), charges(api)
    charge = api.notify(user, type)
    later = api.notify(user, type, sendAt=in_seconds(3600))
    code = api.notify(user, api.define(priority="critical"))
    restore = back_up()
    workers.finish(api, charge)
    restore()
    sandbox.reset()

    assert workers.finish(api, code)["status"] == "sent"
    assert outcomes(workers.finish(api, charge)) == [("email", *HELD)]
    assert [message["to"] for message in sandbox.messages()] == [user["token"]]
    assert api.notification(later)["status"] == "pending"
    person = Recipient.objects.get(user_id=user["userId"])
    page = staff_client("Support").get(f"/admin/notifier/recipient/{person.pk}/change/")
    assert "It may or may not have arrived: our database was restored" in text_of(page)

    letter = DeadLetter.objects.get()
    settling = staff_client("On-call").get(f"/admin/notifier/deadletter/{letter.pk}/settle/")
    assert user["email"] in text_of(settling)
    [listed] = api.get("/dead-letters")
    api.call("POST", f"/dead-letters/{listed['deadLetterId']}/replay")
    assert workers.finish(api, charge)["status"] == "sent"
    assert len(sandbox.messages(user["email"])) == 1


def test_every_way_that_a_held_type_may_have_gone_is_held(api, workers, sandbox, quick_back_up):
    fallback = {"channel": "sms", "afterSeconds": 600}
    sandbox.switch("fcm", fault="unavailable")
    retried = api.notify(api.user(), charges(api, ["push"], retrySeconds=600))
    workers.run_until(lambda: api.notification(retried)["deliveries"][0]["reason"])
    sandbox.reset()
    leased = api.notify(api.user(), charges(api))
    assert len(drain._take("transactional.email", 0)) == 1
    without_device = {"tokens": [], "phoneVerified": True}
    expected = {
        retried: [("push", *HELD)],
        leased: [("email", *HELD)],
        api.notify(api.user(tokens=["a", "b"]), charges(api, ["push"])): [("push", *HELD)] * 2,
        api.notify(api.user(phone=None), charges(api, ["email", "sms"])): [
            ("email", *HELD),
            ("sms", "skipped", "no_address"),
        ],
        api.notify(
            api.user(**without_device), charges(api, ["push", "email"], channelMode="first")
        ): [("email", *HELD)],
        api.notify(api.user(**without_device), charges(api, ["push"], fallback=fallback)): [
            ("push", "skipped", "no_address"),
            ("sms", *HELD),
        ],
        api.notify(api.user(phoneVerified=True), charges(api, ["push"], fallback=fallback)): [
            ("push", *HELD)
        ],
    }
    quick_back_up()()
    workers.skip_waits()

    assert {sent: outcomes(workers.finish(api, sent)) for sent in expected} == expected
    assert sandbox.messages() == []
    assert Restore.objects.get().held == DeadLetter.objects.count() == 8


def test_items_that_follow_a_held_digest_open_the_next(api, workers, sandbox, quick_back_up):
    user, type = api.user(), gathering(api, onUnknown="hold")
    item = api.notify(user, type, {"name": "lost"})
    with connection.cursor() as cursor:
        cursor.execute("UPDATE notifier_notification SET send_at = now()")
    quick_back_up()()
    newer = api.notify(user, type, {"name": "new"})
    workers.skip_waits()

    assert [workers.finish(api, one)["status"] for one in (item, newer)] == ["unknown", "sent"]
    assert [message["body"] for message in sandbox.messages()] == ["1: new "]


def test_campaigns_that_may_have_sent_are_paused(api, workers, sandbox, quick_back_up):
    crowd = people(api, 3)
    awaiting = Campaign(api, people(api, 3), firstWave=1).start()
    awaiting.reaches("paused", workers)
    running = Campaign(api, crowd).start()
    missed, future = (Campaign(api, crowd, sendAt=in_seconds(3600)).start() for _ in range(2))
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE campaigns_wave SET starts_at = now() WHERE campaign_id = %s", [missed.id]
        )
    quick_back_up()()
    sandbox.reset()
    workers.step()

    found = [campaign.read() for campaign in (running, missed, future, awaiting)]
    assert [(one["state"], one["pauseReason"]) for one in found] == [
        ("paused", "restored"),
        ("paused", "restored"),
        ("scheduled", None),
        ("paused", "first_wave"),
    ]
    assert "restored from a backup" in found[-1]["pauseDetail"]
    assert sandbox.messages() == []
    by_hand("--release")
    missed.do("resume")
    missed.reaches("finished", workers)
    assert received(sandbox) == once_each(crowd)


def test_broadcasts_that_may_have_sent_are_cancelled(api, workers, sandbox, quick_back_up):
    follow(api, "final", api.crowd(3))
    finished = Broadcast(api)
    workers.finish_fanouts()
    running = Broadcast(api)
    quick_back_up()()
    sandbox.reset()
    workers.finish_fanouts()

    assert finished.standing == ("finished", {"audience": 3, "sent": 3})
    assert running.standing == ("cancelled", {"audience": 3, "notReached": 3})
    assert Restore.objects.get().notes == [f"Broadcasts that were cancelled: {running.id}."]
    assert sandbox.messages() == []


def test_marketing_is_held_until_the_lost_opt_outs_are_back(api, workers, sandbox, quick_back_up):
    gone, keen, offers = api.user(), api.user(), api.define(priority="bulk")
    before, during = (api.define(priority="bulk") for _ in range(2))
    api.call("POST", f"/types/{before}/pause")
    waiting = [api.notify(user, offers, sendAt=in_seconds(60)) for user in (gone, keen)]
    restore = quick_back_up()
    api.prefer(gone, "marketing", "*", False)
    restore()
    newer = [api.define(priority="bulk", category="news"), api.define(category="marketing")]
    waiting += [api.notify(keen, type) for type in newer]
    workers.skip_waits()

    assert workers.finish(api, api.notify(keen, api.define()))["status"] == "sent"
    assert [api.notification(one)["status"] for one in waiting] == ["pending"] * 4
    refused = api.request("POST", f"/types/{offers}/resume")
    assert (refused.status_code, refused.json()["code"]) == (409, "held_after_restore")

    api.call("POST", f"/types/{during}/pause")
    api.prefer(gone, "marketing", "*", False)
    assert "Marketing is released" in by_hand("--release")
    ended = [workers.finish(api, one)["status"] for one in waiting]
    assert ended == ["skipped", "sent", "sent", "sent"]
    assert {type["key"] for type in api.get("/types") if type["paused"]} == {before, during}


def test_one_release_ends_the_hold_of_a_backup_that_was_taken_in_one(api, quick_back_up):
    by_hand()
    quick_back_up()()
    by_hand("--release")

    assert Restore.objects.count() == 2
    assert not NotificationType.objects.filter(paused=True).exists()


def test_the_front_page_tells_on_call_until_marketing_is_released(api, quick_back_up):
    on_call, support = staff_client("On-call"), staff_client("Support")
    api.notify(api.user(), charges(api))
    tick(1)
    last_tick = DatabaseState.objects.get().ticked_at
    assert "Restored from a backup" not in text_of(on_call.get("/admin/"))
    quick_back_up()()

    front = text_of(on_call.get("/admin/"))
    assert f"lost what happened from {last_tick:%Y-%m-%d %H:%M:%S} UTC to" in front
    assert "held as unknown: 1." in front
    assert "Set that period's blocks again" in front
    page = f"/admin/notifier/restore/{Restore.objects.get().pk}"
    assert support.post(f"{page}/release/").status_code == 403
    on_call.post(f"{page}/release/", form_data(on_call.get(f"{page}/release/")))
    assert "Restored from a backup" not in text_of(on_call.get("/admin/"))
    assert "held as unknown: 1." in text_of(on_call.get(f"{page}/change/"))
    assert not api.get("/types/marketing")["paused"]


@pytest.mark.parametrize("witness", ["redis", "the process"])
def test_a_copy_of_the_files_is_known_by_its_ticks(api, copy_files, witness):
    api.notify(api.user(), charges(api))
    restore = copy_files()
    tick(detection.TOLERATED_TICKS + 1)
    for _ in range(2):
        forget_ticks() if witness == "redis" else redis_client.client().flushall()
        restore()

        assert [one.held for one in Restore.objects.all()] == [1]


def test_the_tick_notices_what_was_missed_while_redis_was_away(api, copy_files, monkeypatch):
    def away(*_):
        raise RedisAway

    restore = copy_files()
    tick(detection.TOLERATED_TICKS + 1)
    forget_ticks()
    with monkeypatch.context() as patch:
        patch.setattr(redis_client.client(), "hget", away)
        restore()
        assert not Restore.objects.exists()
    high_water._redis_rests_until = 0
    tick(2)

    assert Restore.objects.count() == 1


def test_a_lagging_replica_an_empty_redis_a_migration_and_a_clock_step_hold_nothing(
    api, workers, copy_files
):
    charge = api.notify(api.user(), charges(api))
    fail_over = copy_files()
    tick(detection.TOLERATED_TICKS)
    fail_over()
    tick(1)
    for step in (timedelta(days=1), timedelta(days=-1)):
        DatabaseState.objects.update(ticked_at=F("ticked_at") + step)
        connection.close()
        tick(1)
    redis_client.client().flushall()
    call_command("migrate", verbosity=0)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM FULL notifier_identity, notifier_databasestate")
    connection.close()

    assert workers.finish(api, charge)["status"] == "sent"
    assert not Restore.objects.exists()


def test_nothing_uses_a_restore_until_it_has_finished(api, back_up):
    user = api.user()
    restore = back_up()
    restore("--section=pre-data")
    for section in ("data", "post-data"):
        assert api.request("PUT", "/users/carol", {}).status_code == 503
        with pytest.raises(OperationalError, match="being restored"):
            call_command("migrate", verbosity=0)
        restore.dump.load(f"--section={section}")

    assert api.get(f"/users/{user['userId']}")["email"] == user["email"]
    assert Restore.objects.count() == 1


@pytest.mark.parametrize("pool_mode", [None, "transaction"])
def test_a_restore_is_noticed_by_a_session_that_outlives_it(api, back_up, monkeypatch, pool_mode):
    charge, direct = api.notify(api.user(), charges(api)), connection.settings_dict
    dump = back_up().dump
    with running_pgbouncer(direct["PORT"], direct["PASSWORD"], pool_mode or "session") as port:
        with monkeypatch.context() as patch:
            patch.setitem(direct, "PORT", port)
            patch.setattr(base, "RESTORE_CHECK_SECONDS", 0)
            connection.close()
            assert Pending.objects.count() == 1
            session = connection.connection
            if pool_mode:
                dump.restore()
            else:
                # It complains of the partitions' keys, which go with their tables all the same.
                dump.load("--clean", check=False)

            assert Pending.objects.count() == 0
            assert connection.connection is session
        connection.close()
    assert outcomes(api.notification(charge)) == [("email", *HELD)]


def test_processes_that_notice_together_repair_once(api, back_up):
    def count_restores(_):
        try:
            return Restore.objects.count()
        finally:
            connection.close()

    back_up().dump.restore()
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(count_restores, range(6))) == [1] * 6
    connection.close()


def test_an_owner_who_is_no_superuser_is_enough(api, back_up, url, monkeypatch):
    api.notify(api.user(), charges(api))
    dump = back_up().dump
    on_server(url, "CREATE ROLE plain LOGIN PASSWORD 'plain'", "CREATE DATABASE own OWNER plain")
    dump.load(url=f"postgresql://plain:plain@{url.partition('@')[2].removesuffix('notifier')}own")
    with monkeypatch.context() as patch:
        for setting, value in {"USER": "plain", "PASSWORD": "plain", "NAME": "own"}.items():
            patch.setitem(connection.settings_dict, setting, value)
        connection.close()
        tick(1)
        held = Restore.objects.get().held
        connection.close()
    on_server(url, "DROP DATABASE own WITH (FORCE)", "DROP ROLE plain")
    redis_client.client().flushall()
    forget_ticks()

    assert held == 1


@pytest.mark.parametrize("undone", [("campaigns", "0009"), ("notifier", "0027")])
def test_an_older_backup_is_repaired_by_migrate_and_unusable_until_then(api, back_up, url, undone):
    charge = api.notify(api.user(), charges(api))
    tick(detection.TOLERATED_TICKS + 1)
    with connection.without_restore_checks():
        executor = MigrationExecutor(connection)
        executor.migrate([(undone[0], executor.loader.get_migration_by_prefix(*undone).name)])
    back_up()()

    with pytest.raises(OperationalError, match="notifier migrate"):
        Recipient.objects.exists()
    call_command("migrate", verbosity=0)
    with psycopg.connect(url) as plain:
        assert plain.execute("SELECT held FROM notifier_restore").fetchall() == [(1,)]
    assert outcomes(api.notification(charge)) == [("email", *HELD)]


def test_the_command_repairs_what_went_unnoticed_and_only_once(api, workers):
    user, type = api.user(), charges(api)
    waiting, campaign = api.notify(user, type), Campaign(api, people(api, 1)).start()

    assert "held as unknown: 1." in by_hand()
    assert campaign.read()["pauseReason"] == "restored"
    campaign.do("resume")
    newer = api.notify(user, type)
    assert "has been dealt with" in by_hand()

    assert [workers.finish(api, one)["status"] for one in (waiting, newer)] == ["unknown", "sent"]
    by_hand("--release")
    campaign.reaches("finished", workers)


def test_the_command_adds_nothing_to_a_restore_that_was_noticed(api, workers, quick_back_up):
    quick_back_up()()
    newer = api.notify(api.user(), charges(api))

    assert "has been dealt with" in by_hand()
    assert workers.finish(api, newer)["status"] == "sent"


def test_a_busy_connection_is_not_checked_for_each_statement(api, monkeypatch):
    reads, read = [], detection._read
    monkeypatch.setattr(detection, "_read", lambda: reads.append(1) or read())
    began = time.monotonic()
    for _ in range(200):
        close_old_connections()
        Recipient.objects.exists()

    assert len(reads) <= 1 + (time.monotonic() - began) / base.RESTORE_CHECK_SECONDS


def test_no_triggered_marketing_goes_twice_when_lost_events_are_reported_again(
    api, workers, sandbox, quick_back_up
):
    triggered(api, body="Welcome", trigger={"event": "joined", "afterSeconds": 0, "once": True})
    triggered(api, body="Reminder")
    users = due, lost, payer, idler = api.crowd(4)
    report_all(api, [event(due, "joined"), event(payer, "started"), event(idler, "started")])
    restore = quick_back_up()
    since = [event(lost, "joined", timezone.now()), event(payer, "paid", timezone.now())]
    report_all(api, since)
    workers.step()

    restore()
    report_all(api, since)
    report_all(api, [event(due, "joined"), event(lost, "joined")])
    assert "report that period's events again" in Restore.objects.get().notes[-1]
    by_hand("--release")
    fall_due()
    workers.step()

    assert sorted(m["body"] for m in sandbox.messages()) == ["Reminder", "Welcome", "Welcome"]
    assert [history(api, user) for user in users] == [
        [("cancelled", "restored")],
        [("cancelled", "restored")],
        [("cancelled", "paid")],
        [("sent", None)],
    ]
