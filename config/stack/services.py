"""The local stack's own PostgreSQL and Redis."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psycopg
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from config.stack import binaries
from config.stack.errors import StackError
from config.stack.folder import DataFolder
from config.stack.ports import free_port
from config.stack.supervisor import StackSupervisor
from config.supervisor import Child, die_with_parent

NAMES = ("postgres", "redis")

_START_SECONDS = 120
_POSTGRES_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "300",
    "shared_buffers": "512MB",
    "max_wal_size": "4GB",
    "wal_buffers": "32MB",
    "random_page_cost": "1.1",
    # Statements and their errors quote addresses and codes.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


def start_postgres(folder: DataFolder, supervisor: StackSupervisor) -> str:
    """Start PostgreSQL, and return its URL once it answers."""
    home, password, port = folder.path / "postgres", folder.secret("postgres"), free_port()
    version = home / "data" / "PG_VERSION"
    programs = binaries.postgres(int(version.read_text()) if version.exists() else None)
    if not version.exists():
        _create_cluster(programs, home, password)
    supervisor.start(Child("postgres", partial(_run_postgres, programs, home, port), signal.SIGINT))
    server = f"postgresql://notifier:{password}@127.0.0.1:{port}"

    def create_database() -> None:
        with psycopg.connect(f"{server}/postgres", autocommit=True, connect_timeout=2) as database:
            if not database.execute("SELECT FROM pg_database WHERE datname = 'notifier'").rowcount:
                database.execute("CREATE DATABASE notifier")

    _wait_for("postgres", supervisor, create_database, psycopg.OperationalError)
    return f"{server}/notifier"


def start_redis(folder: DataFolder, supervisor: StackSupervisor) -> str:
    """Start Redis, and return its URL once it answers.

    It saves nothing: PostgreSQL holds all the work.
    """
    program, password, port = binaries.redis(), folder.secret("redis"), free_port()
    settings = folder.path / "redis.conf"
    settings.touch(mode=0o600)
    settings.write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n')

    def run() -> None:
        os.chdir(folder.path)
        os.execve(program, (program, settings), os.environ | {"LC_ALL": "C"})

    supervisor.start(Child("redis", run))
    url = f"redis://:{password}@127.0.0.1:{port}/0"
    with redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0)) as client:
        _wait_for("redis", supervisor, client.ping, redis.RedisError)
    return url


def _create_cluster(programs: Path, home: Path, password: str) -> None:
    # Made under another name, so that an interrupted start leaves no half of a cluster.
    shutil.rmtree(home / "new", ignore_errors=True)
    home.mkdir(exist_ok=True, mode=0o700)
    (home / "password").write_text(password)
    user = binaries.unprivileged_user()
    if user:
        for path in (home, home / "password"):
            os.chown(path, user.pw_uid, user.pw_gid)
    descriptor = os.open(home, os.O_RDONLY)
    inside = _reach(home, descriptor)
    options = ["--username=notifier", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    result = subprocess.run(
        [programs / "initdb", f"--pgdata={inside}/new", f"--pwfile={inside}/password", *options],
        user=user.pw_uid if user else None,
        group=user.pw_gid if user else None,
        extra_groups=[] if user else None,
        pass_fds=[descriptor],
        cwd="/",
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        text=True,
        check=False,
    )
    os.close(descriptor)
    (home / "password").unlink()
    if result.returncode:
        raise StackError(f"PostgreSQL could not create its files:\n{result.stderr.strip()}")
    (home / "new").rename(home / "data")


def _run_postgres(programs: Path, home: Path, port: int) -> None:
    descriptor = os.open(home, os.O_RDONLY)
    os.set_inheritable(descriptor, True)
    inside = _reach(home, descriptor)
    os.chdir("/")
    if user := binaries.unprivileged_user():
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        die_with_parent(signal.SIGINT)
    options = [f"--{name}={value}" for name, value in _POSTGRES_SETTINGS.items()]
    command = [str(programs / "postgres"), "-D", f"{inside}/data", "-p", str(port), *options]
    os.execve(command[0], command, os.environ | {"LC_ALL": "C"})


def _reach(home: Path, descriptor: int) -> str:
    """Return a path to the folder that works even for a user who may not enter those above it."""
    return f"/proc/self/fd/{descriptor}" if binaries.unprivileged_user() else str(home)


def _wait_for(
    name: str, supervisor: StackSupervisor, probe: Callable[[], object], not_yet: type[Exception]
) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and not supervisor.reap():
        try:
            probe()
            return
        except not_yet:
            time.sleep(0.05)
    raise StackError(f"{name} did not start. {supervisor.log_tail(name)}")
