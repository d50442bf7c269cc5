"""`notifier up`: starts everything, restarts what dies, and stops it all in order."""

import os
import signal
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django
from django.core.management import CommandError, call_command
from django.db import OperationalError

from config.stack import ports, services, status
from config.stack.errors import StackError
from config.stack.folder import DataFolder
from config.stack.supervisor import StackSupervisor
from config.supervisor import STOP_SIGNALS, Child
from notifier.sandbox import accounts as sandbox_accounts
from notifier.sandbox.credentials import write_providers_file

_STOP_SECONDS = 15
_CRASH_LOOP = 3


class LocalStack:
    """The local stack.

    It imports some modules late, since Django's settings need the services first.
    """

    def __init__(
        self,
        folder: DataFolder,
        port: int,
        providers: Path | None,
        sandbox_accounts: Path | None = None,
    ) -> None:
        self._folder = folder
        self._port = port or ports.free_port()
        self._url = f"http://127.0.0.1:{self._port}"
        self._providers = providers
        self._sandbox_accounts = sandbox_accounts
        self._supervisor = StackSupervisor(folder)
        self._status: dict[str, Any] = {"url": self._url, "sandboxUrl": None, "pid": os.getpid()}
        self._started_at = time.monotonic()
        self._starting, self._told_to_stop = True, False

    def run(self, *, demo: bool) -> None:
        with self._folder.lock():
            self._supervisor.end_leftovers()
            ports.require_free(self._port)
            for number in STOP_SIGNALS:
                signal.signal(number, self._hear_stop)
            try:
                print(f"Starting Notifier, with its data in {self._folder.path}", flush=True)
                self._publish(["the database"])
                self._start()
                self._starting = False
                self._watch(demo)
            except KeyboardInterrupt:
                pass
            finally:
                self._stop()

    def _hear_stop(self, *_: object) -> None:
        """Handle a stop signal.

        Python drops an exception raised in a finalizer, so the flag is what counts.
        """
        self._told_to_stop = True
        if self._starting:
            raise KeyboardInterrupt

    def _start(self) -> None:
        self._configure()
        django.setup()
        from config import processes
        from config.stack import first_access
        from notifier import accounts
        from notifier.runtime import pools
        from notifier.sending import allowlist

        for account in accounts.configured():
            for warning in account.warnings:
                _say(f"{account.name}: {warning}")
        try:
            call_command("migrate", verbosity=0, skip_checks=False)
        except CommandError as error:
            raise StackError(str(error)) from None
        except OperationalError as error:
            raise StackError(f"Cannot use the database of DATABASE_URL: {error}") from None
        accounts.current()
        if allowlist.current():
            _say(
                "Only the allowed recipients get messages."
                " To reach everyone, start with NOTIFIER_ALLOWED_RECIPIENTS='*'."
            )
        self._status |= first_access.provide(self._folder)
        processes.prepare_to_fork()
        site = partial(call_command, "web", port=self._port)
        self._supervisor.start(Child("site", site))
        for queue in pools.needed():
            self._supervisor.start(Child(queue, partial(processes.run_worker, queue)))
        self._supervisor.start(Child("beat", processes.run_beat))

    def _configure(self) -> None:
        given, folder = os.environ.get, self._folder
        public_url = (given("NOTIFIER_PUBLIC_URL") or self._url).rstrip("/")
        hosts = f"127.0.0.1,localhost,{urlsplit(public_url).hostname}"
        settings = {
            name: value for name, value in os.environ.items() if name.startswith("NOTIFIER_")
        }
        settings |= {
            "DATABASE_URL": given("DATABASE_URL")
            or services.start_postgres(folder, self._supervisor),
            "REDIS_URL": given("REDIS_URL") or services.start_redis(folder, self._supervisor),
            "NOTIFIER_SECRET_KEY": given("NOTIFIER_SECRET_KEY") or folder.secret("secret_key"),
            "NOTIFIER_ALLOWED_HOSTS": f"{hosts},{given('NOTIFIER_ALLOWED_HOSTS', '')}",
            "NOTIFIER_PUBLIC_URL": public_url,
            # Whatever its public address, this stack itself speaks plain HTTP on loopback.
            "NOTIFIER_HTTPS": given("NOTIFIER_HTTPS") or "false",
            "NOTIFIER_PROVIDERS": str(
                (self._providers or self._start_sandbox(public_url)).resolve()
            ),
        }
        if sandbox := self._status["sandboxUrl"]:
            # Its page shows the elements, as an app on another origin would.
            own = f"{sandbox},{sandbox.replace('127.0.0.1', 'localhost')}"
            settings["NOTIFIER_ALLOWED_ORIGINS"] = f"{own},{given('NOTIFIER_ALLOWED_ORIGINS', '')}"
        os.environ.update(settings)
        folder.write("environment", settings)
        self._status |= {"databaseUrl": settings["DATABASE_URL"], "redisUrl": settings["REDIS_URL"]}

    def _start_sandbox(self, public_url: str) -> Path:
        home = self._folder.path / "sandbox"
        port, smtp_port = ports.free_port_beside(self._port), ports.free_port()
        providers = write_providers_file(home, port, smtp_port)
        if self._sandbox_accounts:
            try:
                sandbox_accounts.add(providers, self._sandbox_accounts)
            except (OSError, ValueError) as error:
                raise StackError(f"{self._sandbox_accounts} cannot be used: {error}") from None

        def run() -> None:
            from notifier.sandbox.server import serve

            serve(home, port, smtp_port, self._url, public_url, self._api_key)

        self._supervisor.start(Child("sandbox", run, signal.SIGKILL))
        self._status["sandboxUrl"] = f"http://127.0.0.1:{port}"
        return providers

    def _api_key(self) -> str:
        return self._folder.read("secrets").get("api_key", "")

    def _watch(self, demo: bool) -> None:
        from config.stack import readiness

        ready = announced = False
        while not self._told_to_stop:
            for child in self._supervisor.reap():
                self._report_death(child, give_up=not announced)
                ready = False
            self._supervisor.restart_dead()
            if not ready:
                pids, age = self._pids(), time.monotonic() - self._started_at
                waiting = [name for name, pid in pids.items() if not pid]
                waiting = waiting or readiness.waiting_for(
                    pids, self._url, self._status["sandboxUrl"], age
                )
                # On a full disk, this is tried again until there is room.
                ready = self._publish(waiting) and self._supervisor.note_children() and not waiting
            if ready and not announced:
                announced = True
                self._supervisor.start(Child("welcome", partial(self._welcome, demo), once=True))
            time.sleep(0.1)

    def _report_death(self, child: Child, *, give_up: bool) -> None:
        if child.crashes < _CRASH_LOOP:
            log = self._supervisor.log(child.name)
            _say(f"{child.name} has stopped, and is being restarted. See {log}")
        elif child.crashes == _CRASH_LOOP:
            problem = f"{child.name} keeps stopping as soon as it starts."
            tail = self._supervisor.log_tail(child.name)
            if give_up:
                raise StackError(f"{problem} {tail}")
            _say(f"{problem} It is tried again every few seconds. {tail}")

    def _welcome(self, demo: bool) -> None:
        try:
            if demo:
                from config.demo import play

                play(self._status)
        finally:
            print(status.describe(self._status, self._folder), "Press Ctrl-C to stop.", sep="\n")

    def _pids(self) -> dict[str, int]:
        return {name: c.pid for name, c in self._supervisor.children.items() if not c.once}

    def _publish(self, waiting_for: list[str]) -> bool:
        return self._folder.try_to_write(
            "status", self._status | {"processes": self._pids(), "waitingFor": waiting_for}
        )

    def _stop(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        self._folder.try_to_write("status", {})
        # Workers go first: they need the rest to finish the calls that are under way.
        last = [*services.NAMES, "sandbox"]
        self._supervisor.stop(
            [name for name in self._supervisor.children if name not in last], _STOP_SECONDS
        )
        self._supervisor.stop(last, 2 * _STOP_SECONDS)
        if sys.stdout.isatty():
            print("Notifier has stopped.")


def _say(text: str) -> None:
    # The output may be a file on a full disk.
    with suppress(OSError):
        print(text, flush=True)
