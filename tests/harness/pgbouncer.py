import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from config.stack import binaries
from config.stack.ports import free_port
from tests.harness.waiting import wait_until


@contextmanager
def running_pgbouncer(server_port, password, pool_mode="session"):
    """Yields its port."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed.")
    port, user = free_port(), binaries.unprivileged_user()

    def answers():
        with suppress(psycopg.OperationalError):
            psycopg.connect(f"postgresql://notifier:{password}@127.0.0.1:{port}/notifier").close()
            return True

    with TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        (home / "users").write_text(f'"notifier" "{password}"\n')
        (home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {home}/users\ndefault_pool_size = 200\n"
            f"pool_mode = {pool_mode}\n"
        )
        command = [program, "--quiet", home / "pgbouncer.ini"]
        with subprocess.Popen(command, user=user and user.pw_uid) as pooler:
            try:
                wait_until(answers)
                yield port
            finally:
                pooler.kill()
