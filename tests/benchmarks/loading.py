"""Imports, through the commands, start-up included."""

import time

import orjson

from tests.benchmarks import matchday
from tests.benchmarks.figures import Figure
from tests.benchmarks.memory import MemoryWatch
from tests.benchmarks.receiver import TOKEN_TAIL
from tests.harness.waiting import wait_until

ROWS = 300_000


def imports(world):
    users, entries = world.folder / "users.csv", world.folder / "entries.jsonl"
    teams = [matchday.teams() for _ in range(1000)]
    with users.open("w") as user_file, entries.open("wb") as entry_file:
        user_file.write("userId,email,phone,locale,pushToken,name\n")
        for n in range(ROWS):
            user_file.write(
                f"i{n},i{n}@example.com,+{12_023_000_000 + n},en,i{n}{TOKEN_TAIL},Fan {n}\n"
            )
            entry_file.write(orjson.dumps({"userId": f"i{n}", "teams": teams[n % 1000]}) + b"\n")
    match_id = world.api.match([])
    yield from _timed(world, "User import", "import-users", users)
    yield from _timed(world, "Entry import", "import-entries", match_id, entries)
    assert world.sql("SELECT entrants FROM matches_match WHERE key = %s", [match_id]) == [(ROWS,)]


def _timed(world, name, *command):
    started, process = time.monotonic(), world.stack.spawn(*command)
    memory = MemoryWatch(process.pid)
    wait_until(lambda: memory() or process.poll() is not None, timeout=600)
    assert process.returncode == 0
    yield Figure(name, ROWS / (time.monotonic() - started), "rows/s", at_least=20_000)
    yield Figure(f"{name}: peak memory", memory.peak, "MB")
    yield Figure(f"{name}: growth in its last quarter", memory.late_growth, "MB", under=10)
