"""Examines a deployment, and says how to mend each fault. It sends nothing and changes nothing."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.http.request import validate_host
from redis import RedisError

from notifier import accounts
from notifier.accounts import allowance
from notifier.codes import Channel, Priority
from notifier.monitoring import backlog
from notifier.runtime import presence, redis_client
from notifier.runtime.pools import POOLS, queue_for

_LONGEST_TICK_SECONDS = 10
_LONGEST_WAIT_SECONDS = 60
_LARGEST_SKEW_SECONDS = 1


@dataclass(frozen=True)
class Finding:
    fault: str
    remedy: str
    # It deserves a look, but messages still go out.
    minor: bool = False


Check = Callable[[], Iterator[Finding]]


def examine() -> dict[str, list[Finding] | None]:
    """Each area's findings, or None where another area's fault keeps it from being checked."""
    areas: dict[str, Check] = {
        "Settings": _settings,
        "PostgreSQL": _database,
        "Redis": _redis,
        "Provider accounts": _accounts,
        "Workers": _workers,
        "Queues": _queues,
    }
    return {area: _run(check) for area, check in areas.items()}


def _run(check: Check) -> list[Finding] | None:
    findings = []
    try:
        for finding in check():
            findings.append(finding)
    except (Error, RedisError):
        return findings or None
    return findings


def _settings() -> Iterator[Finding]:
    public = urlsplit(settings.NOTIFIER_PUBLIC_URL)
    if len(settings.SECRET_KEY) < 50:
        yield Finding(
            "NOTIFIER_SECRET_KEY is short enough to guess.",
            "Make one with `openssl rand -hex 32`, and move this one to NOTIFIER_OLD_SECRET_KEYS.",
        )
    if not validate_host(public.hostname or "", settings.ALLOWED_HOSTS):
        yield Finding(
            f"The site refuses requests for {public.hostname}, its own public address.",
            "Add it to NOTIFIER_ALLOWED_HOSTS.",
        )
    if public.scheme != "https" and public.hostname not in ("127.0.0.1", "localhost"):
        yield Finding(
            "Receipts, unsubscribe links and admin passwords travel unencrypted.",
            "Put a TLS proxy in front, and give NOTIFIER_PUBLIC_URL its https address.",
            minor=True,
        )


def _database() -> Iterator[Finding]:
    try:
        connection.ensure_connection()
    except Error as error:
        cause = str(error).partition("\n")[0]
        yield Finding(f"It does not answer: {cause}", "Start it, or correct DATABASE_URL.")
        return
    executor = MigrationExecutor(connection)
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        yield Finding(f"Migrations not applied: {len(plan)}.", "Run `notifier migrate`.")
    with connection.cursor() as cursor:
        before = time.time()
        cursor.execute(
            "SELECT extract(epoch FROM clock_timestamp())::float,"
            " (SELECT sum(numbackends) FROM pg_stat_database),"
            " current_setting('max_connections')::int"
        )
        clock, used, allowed = cursor.fetchone()
    if (skew := max(before - clock, clock - time.time())) > _LARGEST_SKEW_SECONDS:
        yield Finding(
            f"Its clock and this machine's differ by {skew:.0f} s, which shifts every expiry.",
            "Run NTP on both.",
        )
    if used > allowed * 0.8:
        yield Finding(
            f"{used} of its {allowed} connections are in use.",
            "Raise max_connections: each worker process needs two, and each site thread one.",
            minor=True,
        )


def _redis() -> Iterator[Finding]:
    try:
        memory = redis_client.client().info("memory")
    except RedisError as error:
        yield Finding(f"It does not answer: {error}", "Start it, or correct REDIS_URL.")
        return
    if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
        yield Finding(
            "It may evict keys, which delays sends and forgets open breakers.",
            "Set maxmemory-policy to noeviction.",
            minor=True,
        )


def _accounts() -> Iterator[Finding]:
    try:
        configured = accounts.configured()
    except ImproperlyConfigured as error:
        yield Finding(str(error), "Correct the file, then restart the site and the workers.")
        return
    if not configured:
        yield Finding("There are none.", "Set NOTIFIER_PROVIDERS: see docs/providers.md.")
        return
    carried = {(p, a.provider.channel) for a in configured for p in a.priorities}
    if idle := [queue_for(p, c) for c in Channel for p in Priority if (p, c) not in carried]:
        yield Finding(
            f"No account carries {', '.join(idle)}, so such messages fail.",
            "If you use them, add an account or widen its `priorities`.",
            minor=True,
        )
    for account in accounts.current():
        if account.disabled:
            yield Finding(f"{account.name} is switched off.", "Enable it in the admin.", minor=True)
        elif account.fault:
            yield Finding(
                f"The provider refuses {account.name}: {account.fault}",
                "Correct its credentials in the providers file, then restart the workers.",
            )
        elif allowance.health(account).breaker_open:
            yield Finding(
                f"Calls to {account.name} are failing, so its breaker is open.",
                "Check the provider's status and the way to it. Sending resumes by itself.",
            )


def _workers() -> Iterator[Finding]:
    for queue in POOLS:
        if not presence.workers(queue):
            yield Finding(f"{queue} has no worker.", f"Run `notifier worker {queue}`.")
    age = presence.tick_age()
    if age is None or age > _LONGEST_TICK_SECONDS:
        yield Finding(
            "The tick is not running, so retries, reminders and campaigns wait.",
            "Run `notifier beat`. If it is running, read the log of the control workers.",
        )


def _queues() -> Iterator[Finding]:
    for line in backlog.by_queue():
        if line.oldest_seconds > _LONGEST_WAIT_SECONDS:
            yield Finding(
                f"{line.queue} has {line.waiting:,} waiting, up to {line.oldest_seconds:.0f} s.",
                "If its accounts are healthy and below their rates, give it more workers.",
                minor=True,
            )
