"""A stack whose Redis fails over, and workers that must do without it meanwhile."""

import signal
import sys

import psutil
import pytest
from celery import Celery

from notifier.runtime.pools import POOLS
from tests.harness.failover import ManagedRedis
from tests.harness.stack import MANAGE, Stack
from tests.harness.waiting import wait_until

# The command, with each pool process writing down that it has started, or has run a task.
_PROGRAM = """
import os, pathlib
import billiard
from config.cli import main
from celery import signals

@signals.worker_process_init.connect
def note(**_):
    pathlib.Path(__file__).with_name(f"started-{os.getpid()}").touch()

@signals.task_success.connect
def note_task(**_):
    pathlib.Path(__file__).with_name("task").touch()

if __name__ == "__main__":
    billiard.set_start_method(os.environ["START_METHOD"])
    main()
"""


@pytest.fixture(scope="module")
def managed():
    with ManagedRedis() as managed:
        yield managed


@pytest.fixture(scope="module")
def own_stack(managed, migrated_folder):
    with Stack(migrated_folder(), environment={"REDIS_URL": managed.url}) as stack:
        yield stack


def test_every_process_follows_redis_to_its_new_primary(own_stack, managed):
    stack, api = own_stack, own_stack.api
    user, type = api.user(), api.define()
    assert api.final(api.notify(user, type))["status"] == "sent"
    before = [p for name in (*POOLS, "beat", "site") for p in stack.family(name)]

    managed.fail_over()

    assert api.final(api.notify(user, type))["status"] == "sent"
    wait_until(lambda: managed.primary.exists("ticks"))
    wait_until(lambda: len(managed.primary.keys("workers:*")) == len(POOLS))
    assert [process for process in before if not process.is_running()] == []
    # Only after a death does the supervisor look at Redis again, over its old connection.
    stack.signal("beat")
    wait_until(lambda: set(stack.family("beat")) - set(before))
    stack.wait_ready()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_starts_mends_itself_and_sends_without_redis_and_then_takes_tasks(
    own_stack, managed, tmp_path, method
):
    def started():
        pids = [int(path.name.removeprefix("started-")) for path in tmp_path.glob("started-*")]
        return [pid for pid in pids if psutil.pid_exists(pid)]

    def replace_the_process():
        [old] = wait_until(started)
        psutil.Process(old).send_signal(signal.SIGKILL)
        wait_until(lambda: started() not in ([], [old]))

    def run_a_task():
        """A message proves nothing here, as a critical worker would find it without a task."""
        (tmp_path / "task").unlink(missing_ok=True)
        with Celery(broker=managed.url, set_as_current=False) as publisher:
            publisher.send_task("notifier.drain", ["critical.push"], queue="critical.push")
        wait_until((tmp_path / "task").exists)

    (tmp_path / "program.py").write_text(_PROGRAM)
    second = Stack(
        own_stack.folder,
        program=[sys.executable, tmp_path / "program.py"],
        environment={"START_METHOD": method, "PYTHONPATH": str(MANAGE.parent)},
    )
    api = own_stack.api
    user, type = api.user(), api.define(priority="critical")
    with own_stack.frozen("critical.push"):
        managed.demote()
        with second.also_running("worker", "critical.push", "--processes", 1) as worker:
            # Once before it has ever reached Redis, and once after it has lost it.
            for _ in range(2):
                replace_the_process()
                assert api.final(api.notify(user, type))["status"] == "sent"

                managed.fail_over()
                run_a_task()
                managed.demote()
            managed.fail_over()
            assert worker.poll() is None
    assert worker.returncode == 0
