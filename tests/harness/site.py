import subprocess
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
import requests
from django.conf import settings

from config.stack.ports import free_port
from tests.harness.stack import MANAGE, bare_environment
from tests.harness.waiting import wait_until


@contextmanager
def running_site(origins="", variables=None, **limits):
    """`notifier web` with one thread, on the tests' services. `limits` replace `receiving`'s."""
    port, database = free_port(), settings.DATABASES["default"]
    environment = {
        "DJANGO_SETTINGS_MODULE": "config.settings",
        "DATABASE_URL": "postgresql://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**database),
        "PGAPPNAME": "site",
        "REDIS_URL": settings.REDIS_URL,
        "NOTIFIER_SECRET_KEY": settings.SECRET_KEY,
        "NOTIFIER_ALLOWED_HOSTS": "127.0.0.1",
        "NOTIFIER_ALLOWED_ORIGINS": origins,
        "NOTIFIER_PUBLIC_URL": (url := f"http://127.0.0.1:{port}"),
        **(variables or {}),
    }
    script = (
        "from config import processes; from config.site import receiving\n"
        f"vars(receiving).update({limits}); processes.run_site('127.0.0.1', {port}, 1, 1)"
    )

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/healthz", timeout=60).ok

    command = [sys.executable, MANAGE, "shell", "--no-imports", "--command", script]
    with subprocess.Popen(command, env=bare_environment() | environment) as server:
        try:
            wait_until(answers)
            yield SimpleNamespace(url=url, port=port, process=psutil.Process(server.pid))
        finally:
            server.terminate()
