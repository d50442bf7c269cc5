"""The database is restored under a stack that keeps running."""

import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest
import requests

from notifier.restores.detection import TOLERATED_TICKS
from tests.harness.api import outcomes
from tests.harness.backups import Dump
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until


@pytest.fixture(scope="module")
def own_stack(migrated_folder):
    with Stack(migrated_folder()) as stack:
        yield stack


def ask(stack, query):
    """Returns one value, once the database answers."""

    def rows():
        with suppress(psycopg.OperationalError):
            return stack.sql(query)

    return wait_until(rows)[0][0]


def wait_for_ticks(stack, count):
    query = "SELECT tick FROM notifier_databasestate"
    wanted = ask(stack, query) + count
    wait_until(lambda: ask(stack, query) >= wanted)


def restores(stack):
    return ask(stack, "SELECT count(*) FROM notifier_restore")


@contextmanager
def postgres_stopped(stack):
    """Yields its data folder."""
    server = stack.leader("postgres")
    with stack.without_restarts():
        server.send_signal(signal.SIGINT)
        data = stack.folder / "postgres" / "data"
        wait_until(lambda: not (data / "postmaster.pid").exists())
        yield data
    ask(stack, "SELECT 1")


def patiently(api, monkeypatch):
    """Repeats a request that meets a 503, as the manual tells callers to."""
    request = api.request

    def repeating(*arguments, **options):
        def answer():
            response = request(*arguments, **options)
            return response.status_code != 503 and [response]

        return wait_until(answer)[0]

    monkeypatch.setattr(api, "request", repeating)
    return api


def test_a_dump_restored_under_running_processes_repeats_no_id_and_no_charge(
    own_stack, tmp_path, monkeypatch
):
    stack, api = own_stack, patiently(own_stack.api, monkeypatch)
    news, charge_type = api.define(["email"], priority="bulk"), api.define(onUnknown="hold")
    alice, earlier = api.user(), api.get("/changes")["next"]

    def mail_someone_new():
        user = api.user()
        sent = api.final(api.notify(user, news))["notificationId"]
        api.prefer(user, news, "sms", False)
        return user, sent, stack.sandbox.messages(user["email"])[0]

    with stack.frozen("transactional.push"):
        charge = api.notify(alice, charge_type)
        dump = Dump(stack.status["databaseUrl"], tmp_path)
    assert api.final(charge)["status"] == "sent"
    _, bobs, bobs_mail = mail_someone_new()
    later = api.get("/changes")["next"]

    dump.restore()

    assert api.get(f"/types/{news}")["paused"]
    assert "Marketing is released" in stack.command("restored", "--release").stdout
    carol, carols, carols_mail = mail_someone_new()
    assert bobs != carols
    assert bobs_mail["id"] != carols_mail["id"]
    assert api.request("GET", f"/notifications/{bobs}").status_code == 404
    bobs_link = bobs_mail["headers"]["List-Unsubscribe"].strip("<>")
    requests.post(bobs_link, {"List-Unsubscribe": "One-Click"}, timeout=60)
    assert api.final(api.notify(carol, news))["status"] == "sent"

    assert api.request("GET", f"/changes?after={later}").status_code == 410
    changes = api.get(f"/changes?after={earlier}")["changes"]
    assert [change["userId"] for change in changes if change["userId"]] == [carol["userId"]]

    assert outcomes(api.final(charge)) == [("push", "unknown", "restored")]
    assert len(stack.sandbox.messages(alice["token"])) == 1
    assert api.final(api.notify(alice, "login_code", {"code": "123456"}))["status"] != "unknown"
    assert "has been dealt with" in stack.command("restored").stdout


def test_a_restart_holds_nothing_and_a_copy_of_the_data_folder_does(
    own_stack, tmp_path, monkeypatch
):
    stack, api = own_stack, patiently(own_stack.api, monkeypatch)
    user, type, before = api.user(), api.define(onUnknown="hold"), restores(stack)
    with stack.frozen("transactional.push"):
        charge = api.notify(user, type)
        with postgres_stopped(stack) as data:
            # Unlike shutil, cp keeps the owner, which PostgreSQL insists on.
            subprocess.run(["cp", "-a", data, tmp_path / "copy"], check=True)
    assert api.final(charge)["status"] == "sent"
    wait_for_ticks(stack, TOLERATED_TICKS + 2)
    assert restores(stack) == before

    with postgres_stopped(stack) as data:
        shutil.rmtree(data)
        subprocess.run(["cp", "-a", tmp_path / "copy", data], check=True)

    assert outcomes(api.final(charge)) == [("push", "unknown", "restored")]
    assert len(stack.sandbox.messages(user["token"])) == 1
    assert restores(stack) == before + 1
