from argparse import ArgumentParser
from typing import Any

from django.core.checks import Tags
from django.core.management import BaseCommand, CommandError

from config import liveness, worker_group
from config.management.arguments import count
from config.processes import run_worker
from notifier import accounts
from notifier.runtime.pools import GROUPS, POOLS, needed
from notifier.sending import allowlist


class Command(BaseCommand):
    help = "Run the workers of a priority, of all of them, or of one queue."
    # Other checks load the whole site, which a worker has no use for.
    requires_system_checks = [Tags.models]

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "queue",
            choices=[*GROUPS, *POOLS],
            metavar="QUEUE",
            help=f"{', '.join(GROUPS)}, or one queue, such as bulk.email",
        )
        parser.add_argument(
            "--processes",
            type=count,
            help="for each pool that sends; a pool of threads, if named, gets that many times more",
        )
        parser.add_argument("--beat", action="store_true", help="run beat too, in shared memory")

    def handle(self, *, queue: str, processes: int | None, beat: bool, **_: Any) -> None:
        if beat and queue not in GROUPS:
            raise CommandError(f"--beat needs one of {', '.join(GROUPS)}, and not one queue.")
        # A wrong providers file must end the command, and not each pool again and again.
        accounts.configured()
        allowlist.store_setting()
        if queue in GROUPS:
            liveness.expect(pools := needed(queue))
            worker_group.run(pools, processes, with_beat=beat)
        else:
            liveness.expect([queue])
            run_worker(queue, processes)
