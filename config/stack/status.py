"""`notifier status`: whether a local stack is ready, and how to reach it."""

import json
import shlex
import time
from typing import Any

import psutil

from config.stack.errors import StackError
from config.stack.folder import DataFolder


def read(folder: DataFolder, wait: float = 0) -> dict[str, Any]:
    """Return the status of a stack that is ready, or raise what it lacks."""
    deadline = time.monotonic() + wait
    while problem := _problem(status := folder.read("status"), folder):
        if time.monotonic() >= deadline:
            raise StackError(problem)
        time.sleep(0.2)
    del status["waitingFor"]
    return status


def show(folder: DataFolder, wait: float, *, as_json: bool, as_shell: bool) -> None:
    status = read(folder, wait)
    if as_json:
        print(json.dumps(status, indent=2))
    elif as_shell:
        values = {"URL": status["url"], "KEY": status["apiKey"], "SANDBOX": status["sandboxUrl"]}
        print("export", *(f"{name}={shlex.quote(value or '')}" for name, value in values.items()))
    else:
        print(describe(status, folder))


def describe(status: dict[str, Any], folder: DataFolder) -> str:
    lines = {
        "API docs": f"{status['url']}/docs",
        "API key": status["apiKey"],
        "Admin": f"{status['url']}/admin/  ({status['adminUser']} / {status['adminPassword']})",
        "Sandbox": status["sandboxUrl"],
        "Logs": folder.logs,
    }
    return "\n".join(["Notifier is ready.", *(f"  {k:<9} {v}" for k, v in lines.items() if v)])


def _problem(status: dict[str, Any], folder: DataFolder) -> str:
    if not status or not _is_alive(status["pid"]):
        return f"No stack is running in {folder.path}. Start one with `notifier up`."
    dead = [name for name, pid in status["processes"].items() if not _is_alive(pid)]
    waiting = dead or status["waitingFor"]
    return f"The stack is not ready; waiting for {', '.join(waiting)}." if waiting else ""


def _is_alive(pid: int) -> bool:
    try:
        return pid > 0 and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
