"""Codes need only PostgreSQL and their own worker."""

import signal
import time
from contextlib import contextmanager

import pytest

from tests.harness.waiting import wait_until

CODE = {"code": "481516"}


@contextmanager
def all_else_gone(stack, how):
    others = [process for name in ("redis", "beat", "control") for process in stack.family(name)]
    with stack.without_restarts():
        for process in others:
            process.send_signal(how)
        try:
            yield
        finally:
            for process in others if how == signal.SIGSTOP else ():
                process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_first_tries_retries_and_fallbacks_go(stack, api, sandbox, how):
    fallback = {"channel": "email", "afterSeconds": 1}
    with_fallback = api.define(["sms"], priority="critical", fallback=fallback)
    first, retried, unconfirmed = api.user(), api.user(), api.user()
    with all_else_gone(stack, how):
        assert api.final(api.notify(first, "login_code", CODE))["status"] == "delivered"

        sandbox.switch("twilio", fault="unavailable", faultCalls=1)
        [delivery] = api.final(api.notify(retried, "login_code", CODE))["deliveries"]
        assert (delivery["status"], delivery["attempts"]) == ("delivered", 2)

        for provider in ("twilio", "vonage"):
            sandbox.switch(provider, receipts="none")
        api.final(api.notify(unconfirmed, with_fallback))
        assert len(sandbox.messages(unconfirmed["email"])) == 1


def test_a_killed_workers_code_is_taken_over_by_its_own_pool(stack, api, sandbox):
    user, type = api.user(), api.define(priority="critical", retrySeconds=0.1)
    sandbox.switch("fcm", fault="hang", faultCalls=1)
    with all_else_gone(stack, signal.SIGKILL):
        code = api.notify(user, type)
        wait_until(lambda: sandbox.stats("fcm")["calls"])
        for child in stack.family("critical.push")[1:]:
            child.kill()

        assert api.final(code)["status"] == "sent"


def test_codes_keep_to_the_rate_without_redis(stack, api, sandbox):
    user, type = api.user(), api.define(priority="critical")
    bodies = [{"userId": user["userId"], "type": type, "idempotencyKey": n} for n in range(300)]
    stack.sql("UPDATE notifier_account SET rate = 100 WHERE name = 'android'")
    try:
        with all_else_gone(stack, signal.SIGKILL):
            began = time.time()
            api.call("POST", "/notifications/batch", {"notifications": bodies})
            wait_until(lambda: sandbox.stats("fcm")["taken"] >= 300)
    finally:
        stack.sql("UPDATE notifier_account SET rate = NULL WHERE name = 'android'")

    arrivals = [message["at"] for message in sandbox.messages(user["token"])]
    assert len(arrivals) == 300
    assert all(n <= 100 * (at - began) for n, at in enumerate(arrivals, 1))
