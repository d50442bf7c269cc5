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
from granian.http import HTTP1Settings
from packaging.requirements import Requirement

from config.processes import SHUTDOWN_SECONDS
from notifier.runtime.pools import GROUPS, POOLS
from tests.harness.stack import MANAGE, bare_environment

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "docker" / "compose.yaml"
CHART = ROOT / "docker" / "chart"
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


@pytest.fixture
def helm():
    def run(command, *values):
        required = ["image=notifier:2", "publicUrl=https://notify.example.com:8443"]
        options = [f"--set={value}" for value in (*required, *values)]
        return subprocess.run(["helm", *command, CHART, *options], capture_output=True, text=True)

    return run if shutil.which("helm") else pytest.skip("Helm is not installed.")


def pools_of(commands):
    return sorted(pool for c in commands if c[0] == "worker" for pool in GROUPS.get(c[1], c[1:2]))


def test_compose_runs_each_pool_once_in_services_that_can_scale():
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    own = [s for name, s in services.items() if s["image"] == "notifier" and name != "migrate"]

    assert pools_of(service["command"] for service in own) == sorted(POOLS)
    for service in own:
        assert not {"ports", "container_name"} & service.keys()
        assert int(service["stop_grace_period"].removesuffix("s")) > 2 * SHUTDOWN_SECONDS
        assert service["depends_on"]["migrate"] == {"condition": "service_completed_successfully"}


def test_the_manuals_upgrades_stop_the_old_version_before_they_migrate():
    steps = (ROOT / "docs/deployment.md").read_text().partition("## Stopping and upgrading")[2]

    assert re.findall(r"^docker compose (\w+)", steps, re.M) == ["build", "down", "up"]
    assert re.findall(r"^(?:kubectl|helm) (\w+)", steps, re.M) == ["delete", "upgrade"]


def test_nginx_lets_go_of_an_idle_connection_before_the_site_does():
    [seconds] = re.findall(r"keepalive_timeout (\d+)s", COMPOSE.with_name("nginx.conf").read_text())

    assert 1000 * int(seconds) < HTTP1Settings().header_read_timeout


def test_the_chart_migrates_first_and_runs_each_pool_once(helm):
    lint, rendered = helm(["lint", "--strict"]), helm(["template", "n"])
    objects = {each["metadata"]["name"]: each for each in yaml.safe_load_all(rendered.stdout)}
    pods = [each["spec"]["template"]["spec"] for each in objects.values()]
    containers = [pod["containers"][0] for pod in pods]
    environment = {variable["name"]: variable["value"] for variable in containers[0]["env"]}

    assert lint.returncode == 0, lint.stdout
    hook = objects["n-migrate"]["metadata"]["annotations"]["helm.sh/hook"]
    assert hook == "pre-install,pre-upgrade"
    assert pools_of(container["args"] for container in containers) == sorted(POOLS)
    assert all(pod["terminationGracePeriodSeconds"] > 2 * SHUTDOWN_SECONDS for pod in pods)
    assert environment["NOTIFIER_ALLOWED_HOSTS"].startswith("notify.example.com,n-web,")


def test_the_chart_names_each_value_that_is_missing_or_misspelled(helm):
    refusal = helm(["template"], "image=", "workers.bluk.replicas=1", "web.copies=3").stderr

    assert [word for word in ("image", "bluk", "copies") if word not in refusal] == []


def test_compose_accepts_the_file_and_demands_its_secrets(compose):
    command = [*compose, "-f", COMPOSE, "--env-file", COMPOSE.with_name("example.env")]
    command += ["config", "--format", "json"]
    filled = dict.fromkeys(("NOTIFIER_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD"), "x")

    unfilled = subprocess.run(command, env=bare_environment(), capture_output=True, text=True)
    resolved = json.loads(subprocess.check_output(command, env=bare_environment() | filled))

    assert "see example.env" in unfilled.stderr
    assert SETTINGS.keys() <= resolved["services"]["bulk"]["environment"].keys()


def test_the_image_has_every_providers_extra_and_each_is_pinned():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    del extras["dev"]
    [installed] = re.findall(r"/source\[(.+)\]", COMPOSE.with_name("Dockerfile").read_text())
    pinned = re.findall(r"^(.+)==", (ROOT / "requirements.txt").read_text(), re.M)

    assert set(installed.split(",")) == extras.keys()
    assert {Requirement(line).name for extra in extras.values() for line in extra} <= set(pinned)


def test_the_deployment_checks_are_clean_without_what_the_image_leaves_out(notifier, tmp_path):
    [left_out] = re.findall(r"uninstall --yes (.+)", COMPOSE.with_name("Dockerfile").read_text())
    for package in left_out.split():
        (tmp_path / f"{package.removeprefix('py-')}.py").write_text("raise ImportError")

    result = notifier("check", "--deploy", "--fail-level", "WARNING", PYTHONPATH=str(tmp_path))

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


def test_a_wrong_providers_file_ends_a_group_of_pools_at_once(notifier):
    result = notifier("worker", "all", NOTIFIER_PROVIDERS="missing.toml")

    assert result.stderr.startswith("notifier: The providers file missing.toml cannot be read")


def test_the_doctor_says_which_services_are_away(notifier):
    result = notifier("doctor")

    assert result.returncode == 1
    assert "correct DATABASE_URL" in result.stdout
    assert "correct REDIS_URL" in result.stdout
