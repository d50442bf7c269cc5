"""One seed: traffic and faults side by side, then recovery with no help, then the audit."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from tests.drills import faults
from tests.drills.audit import Audit
from tests.drills.digests import Digests
from tests.drills.inboxes import Inboxes
from tests.drills.nuisances import Nuisances
from tests.drills.traffic import CALLERS, Traffic
from tests.drills.triggers import Triggers
from tests.harness.failover import ManagedRedis
from tests.harness.stack import Stack

RECOVERY_SECONDS = 120

_UNFINISHED = """
SELECT (
    SELECT count(*) FROM notifier_notification
    WHERE created_at >= to_timestamp(%(began)s) AND recipient_id IS NOT NULL AND finished_at IS NULL
) + (
    SELECT count(*) FROM notifier_fanout WHERE starts_at >= to_timestamp(%(began)s) AND closed_at IS NULL
) + (SELECT count(*) FROM notifier_erasure)
"""  # noqa: E501


@dataclass
class Report:
    faults: list
    broken: list[str]
    accepted: int
    arrived: int
    copies: int
    in_doubt: int
    # Charge notices whose outcome is unknown, and which wait for a person.
    held: int
    slowest_without_redis: float
    # Of the codes that no fault of PostgreSQL, the site, their workers or their provider touched.
    slowest_code: float
    recovery_seconds: float


@contextmanager
def drill_stack(folder, **options):
    """A stack whose Redis can fail over."""
    with (
        ManagedRedis() as redis,
        Stack(folder, environment={"REDIS_URL": redis.url}, **options) as stack,
    ):
        stack.managed_redis = redis
        yield stack


def run(stack, seed, seconds):
    stack.wait_ready()
    stack.sandbox.reset()
    # Slow answers keep calls under way, for the faults to catch.
    for provider in ("fcm", "twilio", "smtp"):
        stack.sandbox.switch(provider, latency=0.2)
    traffic, nuisances = Traffic(stack.api, seed), Nuisances(stack, seed)
    inboxes, digests = Inboxes(stack, traffic.crowd), Digests(stack, seed)
    triggers = Triggers(stack, seed)
    began = time.time()
    with _quick_retries(stack):
        traffic.start_fanouts(seconds)
        inboxes.start_campaign(seconds)
        acts = (traffic.opt_out, traffic.pause_campaign, nuisances.run)
        acts += (inboxes.send_singles, digests.send_events, triggers.send_events)
        made = _send_and_break(stack, traffic, acts, seed, until=time.time() + seconds)
        calm_at = time.time()
        triggers.end_waits()
        broken = list(_recover(stack, traffic, began))
        recovery_seconds = time.time() - calm_at
    audit = Audit(stack, traffic, made, began)
    waits = [call.ended - call.began for call in audit.calls_while_away("redis")]
    return Report(
        faults=made,
        broken=broken
        + [b for part in (audit, nuisances, inboxes, digests, triggers) for b in part.breaches()],
        accepted=len(traffic.singles),
        arrived=len(audit.arrivals),
        copies=audit.copies,
        in_doubt=audit.in_doubt,
        held=audit.held,
        slowest_without_redis=max(waits, default=0),
        slowest_code=max(audit.undisturbed_codes().values(), default=0),
        recovery_seconds=recovery_seconds,
    )


def _send_and_break(stack, traffic, acts, seed, until):
    with ThreadPoolExecutor(CALLERS + len(faults.LANES) + len(acts)) as threads:
        callers = [threads.submit(traffic.send_singles, n, until) for n in range(CALLERS)]
        callers += [threads.submit(act, until) for act in acts]
        lanes = [threads.submit(faults.run_lane, stack, lane, seed, until) for lane in faults.LANES]
    for caller in callers:
        caller.result()
    return sorted((fault for lane in lanes for fault in lane.result()), key=lambda f: f.began)


def _recover(stack, traffic, began):
    def finished():
        campaign = stack.api.get(f"/campaigns/{traffic.campaign_id}")
        return (
            campaign["state"] == "finished"
            and stack.api.job(traffic.match_id)["counts"]["audience"]
            and not stack.sql(_UNFINISHED, {"began": began})[0][0]
        )

    deadline = time.time() + RECOVERY_SECONDS
    while not finished():
        if time.time() > deadline:
            campaign = stack.api.get(f"/campaigns/{traffic.campaign_id}")
            yield f"Work was left after {RECOVERY_SECONDS} s of calm. The campaign: {campaign}"
            return
        time.sleep(0.5)


@contextmanager
def _quick_retries(stack):
    """Or a drill would mostly wait for its retries."""
    usual = stack.sql("SELECT retry_seconds, id FROM notifier_notificationtype")
    stack.sql("UPDATE notifier_notificationtype SET retry_seconds = least(retry_seconds, 0.5)")
    try:
        yield
    finally:
        for row in usual:
            stack.sql("UPDATE notifier_notificationtype SET retry_seconds = %s WHERE id = %s", row)
