"""Runs the site, beat or one pool of workers in this process."""

import gc
import os
import resource
import socket
import sys
import threading
import warnings
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from billiard.util import get_pdeathsig  # type: ignore[attr-defined]
from celery import bootsteps, signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import connections
from granian import Granian
from granian.constants import HTTPModes, Interfaces, RuntimeModes
from granian.http import HTTP1Settings

from config import liveness, site
from config.celery import app
from config.site import unread
from notifier import accounts
from notifier.runtime import heartbeats
from notifier.runtime.pools import HOUSEKEEPING, POOLS
from notifier.sending import poller, recorder
from notifier.tracing import spans

# Long enough for calls that are under way to be answered or to time out.
SHUTDOWN_SECONDS = 12
_THREADS_SHUTDOWN_SECONDS = 5
# Celery imports these only once a worker starts.
_WORKER_MODULES = (
    "celery.app.amqp",
    "celery.apps.worker",
    "celery.concurrency.prefork",
    "celery.worker.components",
    "config.reconnecting",
)


def run_site(host: str, port: int, processes: int, threads: int) -> None:
    accounts.configured()
    _allow_many_connections()
    Granian(
        "config.wsgi:application",
        address=host,
        port=port,
        interface=Interfaces.ASGI,
        # A proxy in front speaks HTTP/2. Detecting it here would cost each connection 12 KB.
        http=HTTPModes.http1,
        websockets=False,
        runtime_mode=RuntimeModes.st,
        workers=processes,
        # The most connections of a process. Streams must leave room for other requests.
        backpressure=4096 + unread.most_streams(),
        # What the server holds for a client that is slow, and so the longest head of a request.
        http1_settings=HTTP1Settings(max_buffer_size=131_072),
        respawn_failed_workers=True,
        workers_kill_timeout=5,
        log_enabled=False,
    ).serve(target_loader=partial(site.load, threads), wrap_loader=False)


def run_beat() -> None:
    app.Beat(quiet=True, redirect_stdouts=False, max_interval=1).run()


def run_worker(queue: str, processes: int | None = None) -> None:
    pool = POOLS[queue]
    size = processes or pool.processes
    live_processes = 1 if pool.threads else size
    os.nice(pool.niceness)
    _allow_many_connections()
    app.conf.broker_transport_options |= {"socket_timeout": 2, "socket_connect_timeout": 2}
    if pool.threads:
        _prepare_for_threads(queue)
    name = worker_name(os.getpid())

    class Heartbeat(bootsteps.StartStopStep):
        """Runs only while the consumer is connected, so it tells of a worker that takes tasks."""

        def start(self, consumer: Any) -> None:
            self._beat()
            self._timer = consumer.timer.call_repeatedly(heartbeats.HEARTBEAT_SECONDS, self._beat)

        def stop(self, consumer: Any) -> None:
            if timer := getattr(self, "_timer", None):
                timer.cancel()
                heartbeats.withdraw(queue, name, live_processes)

        def _beat(self) -> None:
            liveness.touch(queue)
            heartbeats.announce(queue, name, live_processes)

    app.steps["consumer"].add(Heartbeat)
    # A process that is spawned, and not forked, gets this module's receivers by importing it.
    app.conf.include = [__name__]
    # It warns of running as root, which is the choice of whoever started the stack.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    prepare_to_fork()
    app.Worker(
        hostname=f"{queue}@{name}",
        queues=[queue],
        pool_cls="threads" if pool.threads else "prefork",
        concurrency=size * (pool.threads or 1),
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
        redirect_stdouts=False,
    ).start()


def prepare_to_fork() -> None:
    """Load what every worker needs, so that this process's children share one copy of it."""
    app.loader.import_default_modules()
    app.finalize()
    for module in _WORKER_MODULES:
        import_module(module)
    with suppress(OSError):
        # This loads cffi's parser. Each of a pool's processes needs it, to set that signal.
        get_pdeathsig()
    connections.close_all()
    # Keeps the collector from touching, and so copying, the memory that children share.
    gc.freeze()


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def _prepare_for_threads(queue: str) -> None:
    _limit_idle_transactions(queue)
    # Otherwise each query of one thread would wait 5 ms for another that is reading a file.
    sys.setswitchinterval(0.0005)
    if queue == HOUSEKEEPING:
        # It has too many threads for each to keep a connection between tasks.
        app.conf.CELERY_DB_REUSE_MAX = None
    # An import may take many minutes, and is resumed from its rows, so a stop does not wait for it.
    signals.worker_shutting_down.connect(_exit_soon)


def _exit_soon(**_: Any) -> None:
    timer = threading.Timer(_THREADS_SHUTDOWN_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()


def _limit_idle_transactions(queue: str) -> None:
    """Keep a worker that freezes inside a transaction from holding its locks against recovery."""
    seconds = 60 if queue == HOUSEKEEPING else settings.NOTIFIER_LEASE_SECONDS
    session = connections["default"].settings_dict["SESSION"]
    session["idle_in_transaction_session_timeout"] = f"{seconds * 1000:.0f}"


@signals.worker_process_init.connect
def _start_pool_process(sender: str, **_: Any) -> None:
    queue = sender.partition("@")[0]
    _limit_idle_transactions(queue)
    spans.start()
    poller.start(queue)


@signals.worker_process_shutdown.connect
def _finish_calls(**_: Any) -> None:
    poller.stop()
    recorder.get().flush(SHUTDOWN_SECONDS)
    spans.stop()


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 32_768)), hard))
