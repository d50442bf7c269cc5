"""Imports, through the commands, start-up included."""

import time

import orjson

from tests.benchmarks import matchday
from tests.benchmarks.figures import Figure
from tests.benchmarks.memory import MemoryWatch
from tests.benchmarks.receiver import TOKEN_TAIL
from tests.harness.waiting import wait_until

ROWS = 100_000


def imports(world):
    """Memory, on files large enough to show growth."""
    for name, rate in (("User import", user_rate), ("Entry import", entry_rate)):
        watches = []
        yield Figure(name, rate(world, 3 * ROWS, watches), "rows/s")
        yield Figure(f"{name}: peak memory", watches[0].peak, "MB")
        yield Figure(f"{name}: growth in its second half", watches[0].late_growth, "MB", under=10)


def user_rate(world, rows=ROWS, watches=None):
    """Each call imports new people."""
    path, first = world.folder / "users.csv", _imported(world)
    with path.open("w") as file:
        file.write("userId,email,phone,locale,pushToken,name\n")
        for n in range(first, first + rows):
            file.write(f"i{n},i{n}@example.com,+{12_023_000_000 + n},en,i{n}{TOKEN_TAIL},Fan {n}\n")
    seconds = _timed(world, watches, "import-users", path)
    assert _imported(world) == first + rows
    return rows / seconds


def entry_rate(world, rows=ROWS, watches=None):
    """For the people whom `user_rate` has imported."""
    path, match_id = world.folder / "entries.jsonl", world.api.match([])
    teams = [matchday.teams() for _ in range(1000)]
    with path.open("wb") as file:
        for n in range(rows):
            file.write(orjson.dumps({"userId": f"i{n}", "teams": teams[n % 1000]}) + b"\n")
    seconds = _timed(world, watches, "import-entries", match_id, path)
    assert world.sql("SELECT entrants FROM matches_match WHERE key = %s", [match_id]) == [(rows,)]
    return rows / seconds


def _imported(world):
    [(count,)] = world.sql("SELECT count(*) FROM notifier_recipient WHERE user_id ^@ 'i'")
    return count


def _timed(world, watches, *command):
    started, process = time.monotonic(), world.stack.spawn(*command)
    memory = MemoryWatch(process.pid)
    if watches is not None:
        watches.append(memory)
    wait_until(lambda: memory() or process.poll() is not None, timeout=600)
    assert process.returncode == 0
    return time.monotonic() - started
