"""`make drills`: runs several seeds against one stack, and exits 1 if any breaks a promise."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.drills import clock, drill

_ROW = "{:>4} {:>6} {:>8} {:>7} {:>6} {:>8} {:>5} {:>9} {:>6} {:>10}  {}"
_HEAD = "seed faults accepted arrived copies in-doubt held slowest-s code-s recovery-s result"


def seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main():
    parser = argparse.ArgumentParser("make drills ARGS=")
    parser.add_argument("--seeds", type=seeds, default="1-40", help="one, or a range such as 1-20")
    parser.add_argument("--seconds", type=float, default=25, help="of faults, for each seed")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="notifier-drills-"))
    passed = 0
    with drill.drill_stack(folder, quiet=True) as stack:
        print(_ROW.format(*_HEAD.split()))
        for seed in arguments.seeds:
            report = drill.run(stack, seed, arguments.seconds)
            passed += not report.broken
            show(seed, report)
    print(f"{passed} of {len(arguments.seeds)} seeds passed.")
    assert clock.LIBRARY, "Stepping the clock needs libfaketime"
    code, campaign = clock.run(folder / "clock", quiet=True)
    print(f"The clock stepped back: slowest code {code:.2f} s, campaign over in {campaign:.0f} s.")
    if max(code, campaign) > clock.STEP_SECONDS / 2 or passed < len(arguments.seeds):
        sys.exit(f"The stack's data and logs are kept in {folder}")
    shutil.rmtree(folder)


def show(seed, report):
    counts = (report.accepted, report.arrived, report.copies, report.in_doubt, report.held)
    seconds = [
        f"{s:.2f}"
        for s in (report.slowest_without_redis, report.slowest_code, report.recovery_seconds)
    ]
    result = "FAILED" if report.broken else "ok"
    print(_ROW.format(seed, len(report.faults), *counts, *seconds, result))
    if report.broken:
        print(*report.broken[:20], *report.faults, sep="\n")
    sys.stdout.flush()


main()
