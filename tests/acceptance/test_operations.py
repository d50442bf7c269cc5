import os
import signal
import subprocess
import time

import pytest
import requests

from config.stack import binaries
from config.stack.folder import DataFolder
from notifier.delivery_keys import read_public_id
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until


def send_many(api, user, type, count):
    bodies = [
        {"userId": user["userId"], "type": type, "data": {}, "idempotencyKey": str(number)}
        for number in range(count)
    ]
    results = api.call("POST", "/notifications/batch", {"notifications": bodies})["results"]
    return [result["notificationId"] for result in results]


@pytest.fixture
def android_at_100(stack):
    stack.sql("UPDATE notifier_account SET rate = 100 WHERE name = 'android'")
    yield
    stack.sql("UPDATE notifier_account SET rate = NULL WHERE name = 'android'")


def test_a_group_of_pools_shows_life_and_finishes_its_calls_on_sigterm(
    stack, api, sandbox, tmp_path
):
    def has_announced_itself():
        names = stack.redis.zrange("workers:critical.push", 0, -1)
        return any(name.startswith(b"1 ") for name in names)

    sandbox.switch("fcm", latency=3)
    second = Stack(stack.folder, environment={"NOTIFIER_HEARTBEAT_DIR": str(tmp_path)})
    user, type = api.user(), api.define(priority="critical", ttlSeconds=600, onUnknown="hold")
    with (
        stack.frozen("critical.push"),
        second.also_running("worker", "critical", "--processes", 1) as group,
    ):
        wait_until(has_announced_itself)
        os.utime(tmp_path / "critical.push", (0, 0))
        wait_until(lambda: (tmp_path / "critical.push").stat().st_mtime)
        ids = send_many(api, user, type, 20)
        wait_until(lambda: sandbox.stats("fcm")["taken"] == 20)

    assert group.returncode == 0
    assert {api.final(id)["status"] for id in ids} == {"sent"}
    assert sandbox.stats("fcm")["taken"] == 20


def test_two_sets_of_workers_share_one_allowance(stack, api, sandbox, android_at_100, tmp_path):
    def announced():
        return stack.redis.zrange("workers:critical.push", 0, -1)

    log = tmp_path / "second.log"
    with (
        log.open("w") as output,
        stack.also_running("worker", "critical.push", stderr=output) as second,
    ):
        wait_until(lambda: any(name.endswith(b":%d" % second.pid) for name in announced()))
        user = api.user()
        began = time.time()
        ids = send_many(api, user, api.define(priority="critical", ttlSeconds=600), 600)
        wait_until(lambda: sandbox.stats("fcm")["taken"] >= 600)
        api.final(ids[-1])

    arrivals = [message["at"] for message in sandbox.messages(user["token"])]
    assert len(arrivals) == 600
    assert all(n <= 100 * (1 + at - began) for n, at in enumerate(arrivals, 1))
    by_second_set = sum(id in log.read_text() for id in ids)
    assert 0 < by_second_set < 600


def test_most_requests_do_not_wait_for_a_frozen_redis(stack, api):
    user, type, ids, waits = api.user(), api.define(), [], []
    with stack.frozen("redis"):
        for _ in range(30):
            began = time.monotonic()
            ids.append(api.notify(user, type))
            waits.append(time.monotonic() - began)

    assert sorted(waits)[15] < 0.25, "the shortest of the Redis timeouts"
    assert {api.final(id)["status"] for id in ids} == {"sent"}


def test_a_restored_backup_keeps_history_keys_and_unsent_work(stack, api, tmp_path):
    user, type = api.user(), api.define()
    sent = api.final(api.notify(user, type, idempotencyKey="sent"))
    with stack.frozen("transactional.push"):
        unsent = api.notify(user, type)
        original = stack.status["databaseUrl"]
        [(version,)] = stack.sql("SELECT current_setting('server_version_num')::int / 10000")
        programs, dump = binaries.postgres(version), tmp_path / "notifier.dump"
        subprocess.run([programs / "pg_dump", "-Fc", "-f", dump, original], check=True)
    api.final(unsent)
    stack.sql("CREATE DATABASE restored")
    restored = original.removesuffix("notifier") + "restored"
    subprocess.run([programs / "pg_restore", "-1", "--no-owner", "-d", restored, dump], check=True)
    secret_key = DataFolder(stack.folder).secret("secret_key")
    environment = {"DATABASE_URL": restored, "NOTIFIER_SECRET_KEY": secret_key}

    with Stack(tmp_path / "data", environment=environment) as second:
        second.api.key = api.key
        assert second.api.notification(sent["notificationId"]) == sent
        assert second.api.notify(user, type, idempotencyKey="sent") == sent["notificationId"]
        assert second.api.final(unsent)["status"] == "sent"
        assert len(second.sandbox.messages(user["token"])) == 1
        newer = second.api.notify(user, type)
        assert read_public_id(newer) > read_public_id(unsent)
    stack.sql("DROP DATABASE restored WITH (FORCE)")


def test_the_local_stack_logs_in_over_http_and_passes_the_doctor(stack):
    login, session = f"{stack.status['url']}/admin/login/?next=/admin/", requests.Session()
    form = {
        "csrfmiddlewaretoken": session.get(login).cookies["csrftoken"],
        "username": stack.status["adminUser"],
        "password": stack.status["adminPassword"],
    }

    assert session.post(login, form).url == f"{stack.status['url']}/admin/"
    assert stack.command("doctor").returncode == 0
    assert "superuser privileges" not in stack.logs()


def test_a_code_accepted_without_redis_goes_out_when_it_is_back(stack, api, sandbox):
    def tries():
        return (stack.folder / "logs/critical.sms.log").read_text().count("Waiting for Redis")

    user, before = api.user(), tries()
    worker = stack.leader("critical.sms")
    with stack.without_restarts():
        stack.leader("redis").send_signal(signal.SIGKILL)
        code = api.notify(user, "login_code", {"code": "1"})
        wait_until(lambda: tries() > before)

    assert api.final(code)["status"] == "delivered"
    assert stack.leader("critical.sms") == worker


def test_the_tidy_command_has_every_step(stack):
    stack.sql(
        "INSERT INTO notifier_callback (caller_id, notification_id, recipient_id, kind, created_at,"
        " due_at) VALUES (0, 0, 0, 'old', now() - interval '8 days', now() + interval '1 day')"
    )

    assert stack.command("tidy").returncode == 0
    assert stack.sql("SELECT FROM notifier_callback WHERE kind = 'old'") == []
