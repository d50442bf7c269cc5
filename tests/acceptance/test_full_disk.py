import subprocess
from contextlib import suppress

import psutil
import pytest
import requests

from tests.harness.stack import Stack
from tests.harness.waiting import wait_until


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=160m,mode=700", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root on Linux.")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_not_ready_and_all_carries_on_once_there_is_room(small_disk):
    def ready():
        return requests.get(f"{stack.status['url']}/readyz", timeout=60).status_code == 200

    def restarted():
        return {child.pid for child in supervisor.children()} - before

    with Stack(small_disk / "stack") as stack:
        api, supervisor = stack.api, psutil.Process(stack.process.pid)
        user, worker = api.user(), stack.leader("critical.sms")
        before = {child.pid for child in supervisor.children()}
        with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))

        wait_until(lambda: not ready())
        assert "Make room on its disk" in stack.command("doctor").stdout
        worker.kill()
        wait_until(restarted)

        (small_disk / "filler").unlink()
        stack.wait_ready()
        wait_until(ready)
        code = api.notify(user, "login_code", {"code": "1"})
        assert api.final(code)["status"] == "delivered"
