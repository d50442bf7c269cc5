"""What a small installation takes while it has nothing to send."""

import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import psutil
import redis

from config.stack.folder import DataFolder
from config.stack.ports import free_port
from tests.benchmarks.figures import Figure
from tests.harness.stack import MANAGE, bare_environment
from tests.harness.waiting import wait_until

_SECONDS = 20
_PROVIDERS = """
[mail]
kind = "smtp"
rate = 10
host = "127.0.0.1"
port = {port}
tls = "none"
sender = "hello@example.com"
"""


def idle(world):
    """The site and `worker all --beat`, with one mail account and a database of their own."""
    providers, port = world.folder / "one-mail-account.toml", free_port()
    providers.write_text(_PROVIDERS.format(port=free_port()))
    theirs = DataFolder(world.stack.folder).read("environment")
    own = {
        "DATABASE_URL": theirs["DATABASE_URL"].removesuffix("notifier") + "idle",
        "REDIS_URL": theirs["REDIS_URL"].removesuffix("0") + "1",
        "NOTIFIER_PROVIDERS": str(providers),
    }
    environment = bare_environment() | theirs | own
    world.sql("CREATE DATABASE idle")
    subprocess.run([sys.executable, MANAGE, "migrate", "-v0"], env=environment, check=True)
    with ExitStack() as running:
        parts = {}
        for command in (["web", "--port", str(port)], ["worker", "all", "--beat"]):
            process = subprocess.Popen([sys.executable, MANAGE, *command], env=environment)
            running.enter_context(process)
            running.callback(process.terminate)
            parts[command[0]] = psutil.Process(process.pid)
        wait_until(lambda: redis.Redis.from_url(own["REDIS_URL"]).exists("ticks"))
        time.sleep(_SECONDS)
        families = {name: [p, *p.children(recursive=True)] for name, p in parts.items()}
        everyone = [process for family in families.values() for process in family]
        before = _processor_seconds(everyone)
        time.sleep(_SECONDS)
        used = _processor_seconds(everyone) - before
        for name, family in families.items():
            yield Figure(f"Idle: PSS of `{name}`, in {len(family)} processes", _pss(family), "MB")
        yield Figure("Idle: summed PSS", _pss(everyone), "MB")
        yield Figure("Idle: with libraries counted in full", _alone(everyone), "MB", under=500)
        yield Figure("Idle: share of one core", 100 * used / _SECONDS, "%")


def _processor_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _pss(processes):
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def _alone(processes):
    """Their summed PSS if the benchmarks' own stack did not share their libraries."""
    anonymous, files = 0, Counter()
    for process in processes:
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text().split()
        anonymous += 1024 * int(rollup[rollup.index("Pss_Anon:") + 1])
        files |= {each.path: each.rss - each.anonymous for each in process.memory_maps()}
    return (anonymous + files.total()) / 1e6
