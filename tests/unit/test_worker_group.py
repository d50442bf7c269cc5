"""`notifier worker` with a group of pools, while neither Redis nor PostgreSQL answers."""

import os
import re
import subprocess
import sys

import psutil

from tests.harness.stack import MANAGE, bare_environment
from tests.harness.waiting import wait_until
from tests.unit.test_deployment import CHART, SETTINGS

_ONE_ACCOUNT = """
[mail]
kind = "smtp"
rate = 10
host = "127.0.0.1"
port = 1
sender = "hello@example.com"
"""
[_PROBE] = re.findall(r"- (overdue=.*)", (CHART / "templates/workers.yaml").read_text())


def test_it_keeps_the_needed_pools_alive_and_the_charts_probe_can_tell(tmp_path):
    def is_alive():
        return subprocess.run(["sh", "-c", _PROBE], env=environment).returncode == 0

    def pool(name):
        return next(p for p in group.children() if f"{name}@" in " ".join(p.cmdline()))

    folder, providers, log = tmp_path / "heartbeats", tmp_path / "providers.toml", tmp_path / "log"
    providers.write_text(_ONE_ACCOUNT)
    own = {"NOTIFIER_PROVIDERS": str(providers), "NOTIFIER_HEARTBEAT_DIR": str(folder)}
    environment = bare_environment() | SETTINGS | own
    command = [sys.executable, MANAGE, "worker", "transactional", "--processes", "1"]
    with log.open("w") as errors, psutil.Popen(command, env=environment, stderr=errors) as group:
        try:
            wait_until(lambda: "Started" in log.read_text() and is_alive())
            assert {file.name for file in folder.iterdir()} == {"transactional.email", "control"}
            mail, control = pool("transactional.email"), pool("control")
            assert len(mail.children()) == 1

            control.suspend()
            wait_until(lambda: control.status() == psutil.STATUS_STOPPED)
            for file in folder.iterdir():
                os.utime(file, (0, 0))
            wait_until(lambda: (folder / "transactional.email").stat().st_mtime)
            assert not is_alive()

            control.kill()
            wait_until(is_alive)
            assert set(group.children()) == {mail, pool("control")}
        finally:
            group.terminate()

    assert group.returncode == 0
    assert not mail.is_running()
    assert log.read_text().count("control has stopped") == 1
    assert "Waiting for Redis" in log.read_text()
