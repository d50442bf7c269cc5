"""The clock of every process in a stack, PostgreSQL and Redis included, steps back."""

import tempfile
import time
from pathlib import Path

from tests.harness.campaigns import Campaign, people
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until

LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
STEP_SECONDS = 100
# libfaketime 0.9.10 breaks the system call behind `time.sleep`.
_SLEEP = "import select, time; time.sleep = lambda s: select.select([], [], [], s) and None"


def run(folder, **options):
    """Returns the longest wait of a code, and the seconds until a paced campaign ended."""
    with tempfile.TemporaryDirectory(prefix="notifier-clock-") as name:
        # PostgreSQL may run as another user, who must be able to read the offset.
        (shared := Path(name)).chmod(0o755)
        (offset := shared / "offset").write_text("+0")
        (shared / "sitecustomize.py").write_text(_SLEEP)
        environment = {
            "LD_PRELOAD": str(LIBRARY),
            "PYTHONPATH": name,
            "FAKETIME_TIMESTAMP_FILE": str(offset),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        with Stack(folder, environment=environment, **options) as stack:
            campaign = Campaign(stack.api, people(stack.api, 200), rate=20).start()
            wait_until(lambda: campaign.counts.get("sent"))
            (shared / "next").write_text(f"-{STEP_SECONDS}")
            (shared / "next").replace(offset)
            stepped_at = time.monotonic()
            waits = [_code_wait(stack) for _ in range(20)]
            [(behind,)] = stack.sql("SELECT %s - date_part('epoch', now())", [time.time()])
            assert behind > STEP_SECONDS / 2, "The clock did not step"
            campaign.reaches("finished")
            return max(waits), time.monotonic() - stepped_at


def _code_wait(stack):
    user, asked_at = stack.api.user(), time.monotonic()
    stack.api.notify(user, "login_code", {"code": "123456"})
    wait_until(lambda: stack.sandbox.messages(user["phone"]))
    waited = time.monotonic() - asked_at
    time.sleep(0.15)
    return waited
