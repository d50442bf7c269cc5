import re
from io import StringIO

import pytest
import yaml
from django.conf import settings as django_settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from notifier import accounts, cleanup
from notifier.api import api_keys
from notifier.models import Account, NotificationType
from notifier.runtime import heartbeats, redis_client
from notifier.runtime.pools import POOLS
from tests.factories import CallerFactory
from tests.harness.api import Api
from tests.harness.waiting import wait_until


def scrape(api):
    response = api.request("GET", "/metrics")
    assert response.status_code == 200
    return {
        (sample.name, *(sample.labels[key] for key in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(response.content.decode())
        for sample in family.samples
    }


def doctor():
    """Its exit status, and what it printed."""
    output = StringIO()
    try:
        call_command("doctor", stdout=output)
    except SystemExit as stop:
        return stop.code, output.getvalue()
    return 0, output.getvalue()


@pytest.fixture
def redis_away(monkeypatch):
    monkeypatch.setattr(redis_client.FailFastPool, "resting_until", float("inf"))


@pytest.fixture
def healthy(workers, settings):
    settings.SECRET_KEY = "0123456789abcdef" * 4
    settings.ALLOWED_HOSTS = ["notifier.example", "testserver"]
    limits = [{"per": "address", "count": 5, "perSeconds": 600}]
    NotificationType.objects.update(limits=limits)
    workers.tick()


def test_the_site_is_ready_without_redis(redis_away):
    answer = Client().get("/readyz")

    assert answer.status_code == 200
    assert answer.json() == {"ready": True, "database": True, "redis": False}


def test_the_site_is_alive_but_not_ready_without_its_database():
    def away(*_):
        raise OperationalError

    with connection.execute_wrapper(away):
        assert [Client().get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


def test_probes_and_metrics_answer_to_a_pods_address_and_nothing_else_does(api):
    pod = Client(headers={"Host": "10.1.2.3:8000", "Authorization": f"Bearer {api.key}"})
    paths = ("/healthz", "/readyz", "/metrics", "/types", "/admin/login/")

    assert [pod.get(path).status_code for path in paths] == [200, 200, 200, 400, 400]


def test_metrics_need_a_key_but_no_scope():
    assert Api("nk_wrong").request("GET", "/metrics").status_code == 401
    assert scrape(Api(api_keys.issue(CallerFactory(), [])[1]))["notifier_redis_up",] == 1


def test_metrics_follow_a_code_from_its_queue_to_the_provider(api, workers):
    code = api.notify(api.user(email=None), "login_code", {"code": "123456"})
    before = scrape(api)
    workers.run_until(lambda: api.notification(code)["status"] == "sent")
    after = scrape(api)

    assert [m["notifier_backlog", "critical.sms"] for m in (before, after)] == [1, 0]
    assert before["notifier_oldest_waiting_seconds", "critical.sms"] > 0
    assert before["notifier_tick_age_seconds",] == float("inf")
    assert after["notifier_tick_age_seconds",] < 60
    assert after["notifier_outcomes_total", "sms-main", "accepted"] == 1
    assert after["notifier_allowance_limit", "sms-main"] == 200
    wait_until(lambda: scrape(api)["notifier_allowance_used", "sms-main"] > 0)
    assert after["notifier_latency_seconds_bucket", "+Inf", "critical"] == 1
    assert after["notifier_worker_processes", "critical.sms"] == POOLS["critical.sms"].processes


def test_metrics_show_an_outage(api, workers, sandbox):
    sandbox.switch("twilio", fault="error")
    user, type = api.user(), api.define(["sms"], maxAttempts=1)
    for id in [api.notify(user, type) for _ in range(5)]:
        workers.finish(api, id)

    metrics = scrape(api)
    assert metrics["notifier_dead_letters", "failed"] == 5
    assert [metrics["notifier_breaker_open", name] for name in ("sms-main", "mail")] == [1, 0]


def test_metrics_show_failing_housekeeping_until_a_round_succeeds(api, sandbox):
    def away(*_):
        raise OperationalError

    with connection.execute_wrapper(away):
        cleanup.run()
    assert scrape(api)["notifier_housekeeping_failed",] == 1

    cleanup.run()
    assert scrape(api)["notifier_housekeeping_failed",] == 0


def test_metrics_say_when_redis_is_away(api, sandbox, redis_away):
    metrics = scrape(api)

    assert metrics["notifier_redis_up",] == 0
    assert metrics["notifier_backlog", "critical.sms"] == 0


def test_every_alert_uses_real_metrics_and_has_a_runbook_entry(api, sandbox):
    names = {name for name, *_ in scrape(api)}
    # A gauge has no samples while there is nothing to measure.
    names |= set(re.findall(r"# TYPE (\w+) gauge", api.request("GET", "/metrics").text))
    runbook = (django_settings.BASE_DIR / "docs/on-call.md").read_text()
    [group] = yaml.safe_load((django_settings.BASE_DIR / "docker/alerts.yaml").read_text())[
        "groups"
    ]

    for rule in group["rules"]:
        assert set(re.findall(r"notifier_\w+", rule["expr"])) <= names
    assert re.findall(r"^### (Notifier\w+)", runbook, re.M) == [r["alert"] for r in group["rules"]]


def test_the_doctor_passes_a_healthy_deployment(healthy):
    status, output = doctor()

    assert (status, [line.split()[0] for line in output.splitlines()]) == (0, ["ok"] * 6)


def test_the_doctor_gives_one_command_when_no_worker_runs(healthy):
    for name, pool in POOLS.items():
        heartbeats.withdraw(name, "test", pool.processes)

    status, output = doctor()

    assert (status, output.count("notifier worker")) == (1, 1)
    assert "Run `notifier worker all --beat`" in output


def test_the_doctor_names_each_fault_with_its_remedy(healthy, settings):
    heartbeats.withdraw("bulk.sms", "test", POOLS["bulk.sms"].processes)
    redis_client.client().delete("ticks")
    accounts.current()
    Account.objects.filter(name="mail").update(fault="535 Bad password")
    accounts.forget()
    settings.ALLOWED_HOSTS = ["elsewhere.example"]

    status, output = doctor()

    assert status == 1
    assert "Run `notifier worker bulk.sms`" in output
    assert "Run `notifier beat`" in output
    assert "refuses mail: 535 Bad password" in output
    assert "Add it to NOTIFIER_ALLOWED_HOSTS" in output


def test_the_doctor_goes_on_past_a_broken_providers_file_and_a_lost_redis(
    healthy, redis_away, settings, tmp_path
):
    settings.NOTIFIER_PROVIDERS = str(tmp_path / "missing.toml")

    status, output = doctor()

    assert status == 1
    assert "missing.toml cannot be read" in output
    assert "correct REDIS_URL" in output
    assert "skipped  Workers" in output
