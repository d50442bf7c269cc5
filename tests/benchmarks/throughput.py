"""Messages a second, beside the peers."""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

from tests.benchmarks import matchday, processor
from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.harness.waiting import wait_until

PEOPLE = 100_000
NODE_LIBRARY = "firebase-admin@13.10.0"


def push_rate(world, people, start, watch=lambda: None, used=None):
    """From the first push received until the last outcome is recorded.

    The processor time that it takes is added to `used`.
    """
    log, counted = world.receiver.pushes(), "SELECT coalesce(sum(sent), 0) FROM notifier_chunk"
    [(before,)] = world.sql(counted)
    used_before = processor.seconds_used(world)
    start()
    wait_until(lambda: watch() or len(log) >= people, timeout=120 + people / 1000, interval=0.05)
    wait_until(lambda: world.sql(counted)[0][0] >= before + people, interval=0.02)
    recorded = time.time()
    if used is not None:
        used += processor.seconds_used(world) - used_before
    world.wait_idle()
    first, _ = log.check(range(1, people + 1))
    return people / (recorded - first)


def reminder_rate(world, people, **options):
    match_id = matchday.enter(world, people)
    return push_rate(world, people, lambda: world.api.schedule(match_id, 1800), **options)


def _python_peer(name):
    return [sys.executable, "-W", "ignore", "-m", f"tests.benchmarks.peers.{name}"]


def _node_peer(world):
    """Installs Google's library beside a copy of the script, where Node looks for it."""
    folder = world.folder / "node"
    folder.mkdir()
    install = ["npm", "install", "--silent", "--no-audit", "--ignore-scripts", NODE_LIBRARY]
    subprocess.run([*install, "--prefix", folder], check=True)
    return ["node", shutil.copy(Path(__file__).parent / "peers" / "firebase_node.js", folder)]


def peer_rate(world, program, people, *, programs=2):
    receiver, share = world.receiver, people // programs
    environment = world.stack.environment | json.loads(
        (world.stack.folder / "environment.json").read_text()
    )
    environment |= {
        "REQUESTS_CA_BUNDLE": str(receiver.ca_file),
        "DJANGO_SETTINGS_MODULE": "config.settings",
    }
    command = [*program, receiver.url, receiver.folder]
    log = receiver.pushes()
    running = [
        subprocess.Popen(
            [*command, str(start), str(start + share)], env=environment, stdout=subprocess.DEVNULL
        )
        for start in range(1, people, share)
    ]
    try:
        wait_until(lambda: len(log) >= people, timeout=120, interval=0.2)
    finally:
        for process in running:
            process.terminate()
            process.wait()
    first, last = log.check(range(1, people + 1))
    return people / (last - first)


def reminders(world):
    world.populate(PEOPLE)
    used, node = Counter(), _node_peer(world)

    def with_slow_provider():
        with world.slow_providers():
            return reminder_rate(world, PEOPLE)

    rates = interleaved(
        bare=lambda: peer_rate(world, _python_peer("bare_loop"), PEOPLE),
        ours=lambda: reminder_rate(world, PEOPLE, used=used),
        node=lambda: peer_rate(world, node, PEOPLE // 2),
        slow=with_slow_provider,
        firebase=lambda: peer_rate(world, _python_peer("firebase"), 2000),
        tasks=lambda: peer_rate(world, _python_peer("task_per_message"), 1500, programs=1),
    )
    yield Figure("Reminders: Notifier", median(rates["ours"]), "/s")
    yield Figure("Reminders: Notifier, provider answering in 100 ms", median(rates["slow"]), "/s")
    yield Figure("Reminders: bare HTTP loop", median(rates["bare"]), "/s")
    yield Figure("Reminders: firebase-admin for Node", median(rates["node"]), "/s")
    yield Figure("Reminders: firebase-admin for Python", median(rates["firebase"]), "/s")
    yield Figure("Reminders: Celery task per message", median(rates["tasks"]), "/s")
    yield Figure("Ratio to the bare loop", ratio(rates["ours"], rates["bare"]), at_least=0.5)
    yield Figure("Ratio to firebase-admin for Node", ratio(rates["ours"], rates["node"]))
    yield Figure("Ratio to it for Python", ratio(rates["ours"], rates["firebase"]), at_least=12)
    yield Figure("Ratio to a task per message", ratio(rates["ours"], rates["tasks"]))
    yield Figure("Ratio of 100 ms to no delay", ratio(rates["slow"], rates["ours"]), at_least=0.7)
    yield storage(world)
    yield Figure("A bare loop's push: both cores' time", 2e6 / median(rates["bare"]), "µs")
    yield from processor.cost_of_each("A reminder", used, 3 * PEOPLE)


def storage(world):
    [(size, rows)] = world.sql(
        """SELECT sum(pg_total_relation_size(relid)) + pg_total_relation_size('notifier_chunk'),
            (SELECT count(*) FROM notifier_delivery) FROM pg_partition_tree('notifier_delivery')"""
    )
    return Figure(
        "Storage for each delivery, with index and chunks", float(size) / rows, "B", under=400
    )
