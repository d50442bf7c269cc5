import signal
import socket
import subprocess
import sys

import psutil

from config.stack.ports import free_port
from notifier.runtime.pools import POOLS
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_status_names_every_process(stack):
    assert stack.status["processes"].keys() == {
        *POOLS,
        "postgres",
        "redis",
        "sandbox",
        "site",
        "beat",
    }


def test_status_gives_a_shell_what_the_manuals_examples_use(stack):
    script = stack.command("status", "--shell").stdout + "echo $URL $KEY $SANDBOX"
    echoed = subprocess.check_output(["sh", "-c", script], text=True)

    assert echoed.split() == [stack.status[name] for name in ("url", "apiKey", "sandboxUrl")]


def test_nothing_outlives_the_stack_and_its_data_survives(migrated_folder):
    folder = migrated_folder()
    for how in (signal.SIGINT, signal.SIGKILL):
        with Stack(folder) as stack:
            stack.api.call("PUT", "/users/kept", {"attributes": {how.name: True}})
            attributes = stack.api.get("/users/kept")["attributes"]
            family = psutil.Process(stack.process.pid).children(recursive=True)
            stack.stop(how)
            wait_until(lambda family=family: not any(map(is_running, family)))
            assert stack.command("status").returncode == 1

    assert attributes == {"SIGINT": True, "SIGKILL": True}


def test_a_stop_that_comes_during_a_fork_is_not_lost(tmp_path):
    script = (
        "import os, signal, config.cli\n"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))\n"
        "config.cli.main()"
    )
    with Stack(tmp_path, program=[sys.executable, "-c", script]).spawn("up", "--port", 0) as up:
        try:
            assert up.wait(60) == 0
        finally:
            up.kill()


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = Stack(tmp_path).command("up", "--port", port)

    assert result.returncode == 1
    assert f"Port {port} is already in use" in result.stderr


def test_a_second_stack_leaves_a_running_ones_folder_alone(stack):
    result = stack.command("up", "--port", 0)

    assert "already running" in result.stderr
    assert stack.command("status").returncode == 0


def test_a_process_that_cannot_start_ends_the_stack_with_its_log(migrated_folder):
    port, pipes = free_port(), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with Stack(migrated_folder()).spawn("up", "--port", port, **pipes) as process:
        try:
            # Taken after the stack has found it free, and before the site listens.
            assert "Starting" in process.stdout.readline()
            with socket.create_server(("127.0.0.1", port)):
                _, errors = process.communicate(timeout=180)
        finally:
            process.terminate()

    assert process.returncode == 1
    assert "site keeps stopping as soon as it starts" in errors
    assert "in use" in errors
