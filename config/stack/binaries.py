"""Finds PostgreSQL and Redis on this machine, or else installs conda-forge's into a cache.

Run as a module, with a package and a folder, it installs that package there.
"""

import asyncio
import fcntl
import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from config.stack.errors import StackError

OLDEST_POSTGRES = 14
OLDEST_REDIS = 6
_POSTGRES_TO_INSTALL = 18


def unprivileged_user() -> pwd.struct_passwd | None:
    """Return the user to run PostgreSQL as, if we are root, which it refuses."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def postgres(major: int | None = None) -> Path:
    """Return the folder of PostgreSQL's programs. Existing data needs its own `major` version."""
    for folder in _postgres_folders():
        version = _version(folder / "postgres") if (folder / "initdb").exists() else 0
        if version == major or (major is None and version >= OLDEST_POSTGRES):
            return folder
    return _install("postgresql", f"{major or _POSTGRES_TO_INSTALL}")


def redis() -> Path:
    for name in ("redis-server", "valkey-server"):
        if (found := shutil.which(name)) and _version(Path(found)) >= OLDEST_REDIS:
            return Path(found)
    return _install("redis-server", "8") / "redis-server"


def install_missing() -> None:
    if not os.environ.get("DATABASE_URL"):
        postgres()
    if not os.environ.get("REDIS_URL"):
        redis()


def _postgres_folders() -> Iterator[Path]:
    for name in ("postgres", "initdb"):
        if found := shutil.which(name):
            yield Path(found).resolve().parent
    # Debian and Red Hat keep the server off the PATH, which holds only its client.
    if shutil.which("psql"):
        for pattern in ("lib/postgresql/*/bin", "pgsql-*/bin"):
            yield from sorted(Path("/usr").glob(pattern), reverse=True)


def _version(program: Path) -> int:
    """Return a program's major version, or 0 if whoever would run it cannot."""
    user = unprivileged_user() if program.name == "postgres" else None
    try:
        output = subprocess.check_output(
            [program, "--version"], text=True, cwd="/", user=user.pw_uid if user else None
        )
    except (OSError, subprocess.CalledProcessError):
        return 0
    return int(number[1]) if (number := re.search(r"[ =](\d+)", output)) else 0


def _cache() -> Path:
    # Root's home is closed to the user who runs PostgreSQL.
    if unprivileged_user():
        return Path("/var/cache/notifier")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "notifier"


def _install(package: str, major: str) -> Path:
    prefix = _cache() / f"{package}-{major}"
    if not (prefix / "installed").exists():
        print(f"Installing {package} {major} from conda-forge into {prefix}", file=sys.stderr)
        # In a process of its own: the installer's threads would not survive the stack's forks.
        command = [sys.executable, "-P", "-m", __name__, f"{package} {major}.*", str(prefix)]
        result = subprocess.run(command, capture_output=True, text=True, umask=0o022, check=False)
        if not (prefix / "installed").exists():
            cause = result.stderr.strip().rpartition("\n")[2]
            raise StackError(
                f"Could not install {package}: {cause}\nInstall it with your package manager, "
                "or set DATABASE_URL and REDIS_URL to servers that are running."
            )
    return prefix / "bin"


async def _fetch(spec: str, prefix: Path) -> None:
    import rattler

    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        records = await rattler.solve(
            ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(
            records, prefix, cache_dir=prefix.parent / "packages", show_progress=False
        )
        (prefix / "installed").touch()


if __name__ == "__main__":
    asyncio.run(_fetch(sys.argv[1], Path(sys.argv[2])))
