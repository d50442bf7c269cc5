"""A stack whose Redis fails over, and workers that must do without it meanwhile."""

import signal
import sys

import psutil
import pytest

from notifier.runtime.pools import POOLS
from tests.harness.failover import ManagedRedis
from tests.harness.stack import MANAGE, Stack
from tests.harness.waiting import wait_until

# The command, with each pool process writing down that it has started.
_PROGRAM = """
import os, pathlib
import billiard
from config.cli import main
from celery import signals

@signals.worker_process_init.connect
def note(**_):
    pathlib.Path(__file__).with_name(f"started-{os.getpid()}").touch()

if __name__ == "__main__":
    billiard.set_start_method(os.environ["START_METHOD"])
    main()
"""


@pytest.fixture(scope="module")
def managed():
    with ManagedRedis() as managed:
        yield managed


@pytest.fixture(scope="module")
def own_stack(managed, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), environment={"REDIS_URL": managed.url}) as stack:
        yield stack


def test_every_process_follows_redis_to_its_new_primary(own_stack, managed):
    stack, api = own_stack, own_stack.api
    user, type = api.user(), api.define()
    assert api.final(api.notify(user, type))["status"] == "sent"
    before = [p for name in (*POOLS, "beat", "site") for p in stack.family(name)]

    managed.fail_over()

    assert api.final(api.notify(user, type))["status"] == "sent"
    wait_until(lambda: managed.primary.exists("tick"))
    wait_until(lambda: len(managed.primary.keys("workers:*")) == len(POOLS))
    assert [process for process in before if not process.is_running()] == []


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_starts_and_mends_itself_without_redis_and_then_takes_tasks(
    own_stack, managed, tmp_path, method
):
    def started():
        pids = [int(path.name.removeprefix("started-")) for path in tmp_path.glob("started-*")]
        return [pid for pid in pids if psutil.pid_exists(pid)]

    def replace_the_process():
        [old] = wait_until(started)
        psutil.Process(old).send_signal(signal.SIGKILL)
        wait_until(lambda: started() not in ([], [old]))

    (tmp_path / "program.py").write_text(_PROGRAM)
    second = Stack(
        own_stack.folder,
        program=[sys.executable, tmp_path / "program.py"],
        environment={"START_METHOD": method, "PYTHONPATH": str(MANAGE.parent)},
    )
    api = own_stack.api
    user, type = api.user(), api.define()
    with own_stack.frozen("transactional.push"):
        managed.demote()
        with second.also_running("worker", "transactional.push", "--processes", 1) as worker:
            replace_the_process()
            managed.fail_over()
            assert api.final(api.notify(user, type))["status"] == "sent"

            managed.demote()
            wait_until(lambda: not managed.primary.info("clients")["blocked_clients"])
            replace_the_process()
            managed.fail_over()
            assert api.final(api.notify(user, type))["status"] == "sent"
            assert worker.poll() is None
    assert worker.returncode == 0
