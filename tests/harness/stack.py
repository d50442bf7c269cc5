import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import redis

from config.stack import status
from config.stack.errors import StackError
from config.stack.folder import DataFolder
from tests.harness.api import Api
from tests.harness.sandbox import SandboxClient
from tests.harness.waiting import wait_until

MANAGE = Path(__file__).parents[2] / "manage.py"
LEASE_SECONDS = 4
# Equal times mean no quiet hours, so that tests pass at any hour.
_SETTINGS = {"NOTIFIER_LEASE_SECONDS": str(LEASE_SECONDS), "NOTIFIER_QUIET_HOURS": "00:00-00:00"}


def bare_environment():
    """A stack under test must never reach the services that a developer's shell happens to name."""
    settings = ("NOTIFIER_", "OTEL_", "DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")
    return {name: value for name, value in os.environ.items() if not name.startswith(settings)}


class Stack:
    """`notifier up`, run and reached as a user would."""

    def __init__(
        self,
        folder,
        *,
        port=0,
        providers=None,
        environment=None,
        quiet=False,
        program=None,
        options=(),
    ):
        self._program = program or [sys.executable, MANAGE]
        self.folder = folder
        self._output = subprocess.DEVNULL if quiet else None
        own = _SETTINGS | (environment or {})
        self.environment = bare_environment() | own
        self._options = [
            "--port",
            str(port),
            *(["--providers", str(providers)] if providers else []),
            *options,
        ]

    def __enter__(self):
        self.process = self.spawn("up", *self._options)
        try:
            self.wait_ready()
        except BaseException:
            self.stop()
            raise
        self.api = Api(self.status["apiKey"], self.status["url"])
        self.redis = redis.Redis.from_url(self.status["redisUrl"])
        if self.status["sandboxUrl"]:
            self.sandbox = SandboxClient(self.status["sandboxUrl"], self.folder / "sandbox")
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def command(self, *arguments):
        return subprocess.run(
            self._command(arguments), env=self.environment, capture_output=True, text=True
        )

    def spawn(self, *arguments, **options):
        options.setdefault("stdout", self._output)
        return subprocess.Popen(self._command(arguments), env=self.environment, **options)

    @contextmanager
    def also_running(self, *arguments, **options):
        process = self.spawn(*arguments, **options)
        try:
            yield process
        finally:
            process.terminate()
            process.wait(60)

    def wait_ready(self):
        def ready():
            assert self.process.poll() is None, "notifier up has exited"
            with suppress(StackError):
                return status.read(DataFolder(self.folder))

        self.status = wait_until(ready, interval=0.2)

    def family(self, name):
        """The live process of this name, then its descendants. Empty while it is down."""
        pid = json.loads((self.folder / "status.json").read_text())["processes"][name]
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            if process.ppid() == self.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                return [process, *process.children(recursive=True)]
        return []

    def leader(self, name):
        """The live process of this name. It waits for one that is being restarted."""
        return wait_until(lambda: self.family(name))[0]

    def signal(self, name, number=signal.SIGKILL):
        """Signals one of the stack's processes, with its children."""
        self.wait_ready()
        os.killpg(self.status["processes"][name], number)

    @contextmanager
    def frozen(self, name):
        self.signal(name, signal.SIGSTOP)
        pid = self.status["processes"][name]
        try:
            yield
        finally:
            os.killpg(pid, signal.SIGCONT)

    @contextmanager
    def without_restarts(self):
        """Whatever dies meanwhile stays dead."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def sql(self, statement, parameters=None):
        with psycopg.connect(self.status["databaseUrl"], autocommit=True) as database:
            cursor = database.execute(statement, parameters)
            return [] if cursor.description is None else cursor.fetchall()

    def logs(self):
        return "".join(path.read_text() for path in (self.folder / "logs").iterdir())

    def _command(self, arguments):
        return [*self._program, *map(str, arguments), "--data-dir", self.folder]
