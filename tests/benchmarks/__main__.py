import argparse
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import (
    admin_pages,
    bells,
    beside_release,
    broadcasts,
    chart,
    digests,
    experiments,
    heavy,
    idle,
    inbox,
    isolation,
    late_changes,
    latency,
    loading,
    mail,
    migrating,
    overview,
    reads,
    scale,
    segments,
    templates,
    throughput,
    triggers,
    web_push,
)
from tests.benchmarks.world import running_world

# In this order, since each may add people but none removes any.
QUICK = [
    templates.rendering,
    idle.idle,
    throughput.reminders,
    beside_release.against_release,
    beside_release.imports_against_release,
    mail.newsletters,
    heavy.heavy_requests,
    latency.steady,
    reads.lineup,
    scale.fairness,
    broadcasts.small_broadcasts,
    triggers.event_batches,
    latency.codes,
    latency.pausing,
    isolation.without_redis,
    overview.counting_reminders,
    overview.counting_orders,
    overview.overview_page,
    admin_pages.pages,
    loading.imports,
]
FULL = [
    migrating.migrations,
    beside_release.sparse_against_release,
    isolation.snapshot,
    isolation.flood,
    inbox.inbox,
    bells.bells,
    web_push.web_push_campaign,
    scale.tenths,
    broadcasts.million_followers,
    experiments.variants,
    segments.event_segment,
    late_changes.match_day,
    digests.digests,
    triggers.waiting_triggers,
    scale.five_million,
    scale.ten_million,
    admin_pages.pages,
]


def main():
    parser = argparse.ArgumentParser("make bench")
    parser.add_argument("--full", action="store_true", help="5M reminders and a 10M campaign")
    parser.add_argument("--only", nargs="+", choices={each.__name__ for each in QUICK + FULL})
    parser.add_argument("--chart", type=Path, help="draw the reminders' rates in this SVG file")
    options = parser.parse_args()
    chosen = FULL if options.full else QUICK
    if options.only:
        among = dict.fromkeys(chosen + QUICK + FULL)
        chosen = [each for each in among if each.__name__ in options.only]
    figures, broken = [], []
    with (
        TemporaryDirectory(prefix="notifier-bench-") as folder,
        running_world(Path(folder)) as world,
    ):
        for benchmark in chosen:
            print(f"\n{benchmark.__name__}", flush=True)
            try:
                for figure in benchmark(world):
                    print(f"  {figure}", flush=True)
                    figures.append(figure)
            except Exception:
                traceback.print_exc()
                broken.append(benchmark.__name__)
    if options.chart:
        options.chart.write_text(chart.draw(figures))
    # A missed target is reported. A missed or doubled message fails the run.
    sys.exit(f"Failed: {', '.join(broken)}" if broken else 0)


main()
