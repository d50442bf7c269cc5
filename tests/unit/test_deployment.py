import json
import re
import secrets
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from config.processes import SHUTDOWN_SECONDS
from notifier.runtime.pools import POOLS
from tests.harness.stack import MANAGE, bare_environment

COMPOSE = Path(__file__).parents[2] / "docker" / "compose.yaml"
SETTINGS = {
    "NOTIFIER_SECRET_KEY": secrets.token_hex(32),
    "NOTIFIER_ALLOWED_HOSTS": "notify.example.com",
    "NOTIFIER_PUBLIC_URL": "https://notify.example.com",
    "DATABASE_URL": "postgresql://notifier@127.0.0.1:1/notifier",
    "REDIS_URL": "redis://127.0.0.1:1/0",
}


@pytest.fixture
def notifier(tmp_path):
    def run(*arguments, **changes):
        settings = {n: value for n, value in (SETTINGS | changes).items() if value is not None}
        return subprocess.run(
            [sys.executable, MANAGE, *arguments],
            env=bare_environment() | settings,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture
def compose():
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]):
            version = subprocess.run([*program, "version", "--short"], capture_output=True)
            if version.returncode == 0 and not version.stdout.startswith(b"1."):
                return program
    pytest.skip("Docker Compose 2 or newer is not installed.")


def test_compose_runs_each_pool_as_a_service_that_can_scale_by_itself():
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    workers = {n: s for n, s in services.items() if s.get("command", [""])[0] == "worker"}

    assert {name: service["command"] for name, service in workers.items()} == {
        queue.replace(".", "-"): ["worker", queue] for queue in POOLS
    }
    for service in [*workers.values(), services["web"], services["beat"]]:
        assert not {"ports", "container_name"} & service.keys()
        assert int(service["stop_grace_period"].removesuffix("s")) > SHUTDOWN_SECONDS


def test_compose_accepts_the_file_and_demands_its_secrets(compose):
    command = [*compose, "-f", COMPOSE, "--env-file", COMPOSE.with_name("example.env")]
    command += ["config", "--format", "json"]
    filled = dict.fromkeys(("NOTIFIER_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD"), "x")

    unfilled = subprocess.run(command, env=bare_environment(), capture_output=True, text=True)
    resolved = json.loads(subprocess.check_output(command, env=bare_environment() | filled))

    assert "see example.env" in unfilled.stderr
    assert SETTINGS.keys() <= resolved["services"]["bulk-sms"]["environment"].keys()


def test_the_image_has_every_providers_extra_and_each_is_pinned():
    root = COMPOSE.parents[1]
    extras = tomllib.loads((root / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    del extras["dev"]
    [installed] = re.findall(r"/source\[(.+)\]", COMPOSE.with_name("Dockerfile").read_text())
    pinned = re.findall(r"^(.+)==", (root / "requirements.txt").read_text(), re.M)

    assert set(installed.split(",")) == extras.keys()
    assert {Requirement(line).name for extra in extras.values() for line in extra} <= set(pinned)


def test_the_deployment_checks_are_clean(notifier):
    result = notifier("check", "--deploy", "--fail-level", "WARNING")

    assert result.returncode == 0, result.stderr
    assert "no issues (0 silenced)" in result.stdout


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NOTIFIER_SECRET_KEY", ""),
        ("NOTIFIER_ALLOWED_HOSTS", ""),
        ("NOTIFIER_PUBLIC_URL", "notify.example.com"),
        ("NOTIFIER_RETENTION_DAYS", "0"),
        ("NOTIFIER_LOG_LEVEL", "loud"),
        ("DATABASE_URL", "sqlite:///notifier.db"),
        ("DATABASE_URL", "localhost"),
        ("REDIS_URL", "localhost:6379"),
    ],
)
def test_a_missing_or_bad_setting_is_named_and_nothing_starts(notifier, name, value):
    result = notifier("check", **{name: value})

    assert result.returncode == 1
    assert result.stderr.startswith(f"notifier: {name}")


def test_a_command_meant_for_another_database_never_reaches_the_local_stack(notifier, tmp_path):
    (tmp_path / ".notifier").mkdir()
    (tmp_path / ".notifier/environment.json").write_text(json.dumps(SETTINGS))
    other = "postgresql://notifier@127.0.0.1:1/other"

    assert notifier("check", **dict.fromkeys(SETTINGS)).returncode == 0
    refused = notifier("check", **dict.fromkeys(SETTINGS) | {"DATABASE_URL": other})
    assert refused.stderr.startswith("notifier: NOTIFIER_SECRET_KEY is not set")


@pytest.mark.parametrize("command", ["up", "import-users"])
def test_help_knows_a_command_by_the_name_that_runs_it(notifier, command):
    assert notifier("help", command).stdout.startswith("usage: notifier ")


def test_a_pool_of_no_processes_is_refused(notifier):
    assert "1 or more" in notifier("worker", "bulk.sms", "--processes", "0").stderr


def test_the_doctor_says_which_services_are_away(notifier):
    result = notifier("doctor")

    assert result.returncode == 1
    assert "correct DATABASE_URL" in result.stdout
    assert "correct REDIS_URL" in result.stdout
