"""Checks PostgreSQL and Redis."""

import time
from collections.abc import Iterator

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from psycopg.errors import DiskFull
from redis import RedisError, ResponseError
from redis.exceptions import (
    AskError,
    AuthenticationError,
    ClusterCrossSlotError,
    ClusterError,
    NoPermissionError,
    OutOfMemoryError,
)

from notifier.monitoring import health
from notifier.monitoring.doctor.findings import Finding
from notifier.runtime import redis_client
from notifier.sending import allowlist

_LARGEST_SKEW_SECONDS = 1
_MEANWHILE = "Until then only critical messages go out."


def database() -> Iterator[Finding]:
    try:
        connection.ensure_connection()
    except Error as error:
        cause = str(error).partition("\n")[0]
        yield Finding(f"It does not answer: {cause}", "Start it, or correct DATABASE_URL.")
        return
    executor = MigrationExecutor(connection)
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        yield Finding(f"Migrations not applied: {len(plan)}.", "Run `notifier migrate`.")
    else:
        yield from _database_writes()
        yield from _stored_allowlist()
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
            "Raise max_connections: a worker process needs two or three, and each site thread one.",
            minor=True,
        )


def _database_writes() -> Iterator[Finding]:
    try:
        health.check_database_writable()
    except Error as error:
        cause = str(error).partition("\n")[0]
        yield Finding(
            f"It takes no writes, so nothing is accepted or sent: {cause}",
            "Make room on its disk. Sending resumes by itself."
            if isinstance(error.__cause__, DiskFull)
            else "DATABASE_URL must lead to the primary, as a user who may write.",
        )


def _stored_allowlist() -> Iterator[Finding]:
    if allowlist.current() and not settings.NOTIFIER_ALLOWED_RECIPIENTS:
        yield Finding(
            "It holds a list of allowed recipients, so everyone else is skipped.",
            "If this is not staging, start the site with NOTIFIER_ALLOWED_RECIPIENTS='*'.",
            minor=True,
        )


def redis() -> Iterator[Finding]:
    try:
        redis_client.check_writable()
    except RedisError as error:
        fault, remedy = _redis_fault(error)
        yield Finding(fault, f"{remedy} {_MEANWHILE}")
        return
    yield from _redis_eviction()


def _redis_eviction() -> Iterator[Finding]:
    try:
        memory = redis_client.client().info("memory")
    except ResponseError as error:
        yield Finding(
            f"It refuses INFO, so its eviction policy is unknown: {error}",
            "Sending does not need INFO. Allow it, or see that maxmemory-policy is noeviction.",
            minor=True,
        )
        return
    if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
        yield Finding(
            "It may evict keys, which delays sends and forgets open breakers.",
            "Set maxmemory-policy to noeviction.",
            minor=True,
        )


def _redis_fault(error: RedisError) -> tuple[str, str]:
    # A node says "cluster" when it is asked for a database other than 0.
    if isinstance(error, ClusterError | ClusterCrossSlotError | AskError) or "cluster" in str(
        error
    ):
        return (
            "It is a Redis Cluster, which Notifier cannot use.",
            "Give REDIS_URL a Redis whose cluster mode is off.",
        )
    if isinstance(error, redis_client.ReadOnly):
        return "It is a read-only replica.", "Have REDIS_URL lead to the primary."
    if isinstance(error, AuthenticationError):
        return f"It refuses the login: {error}", "Correct the user and password in REDIS_URL."
    if isinstance(error, NoPermissionError):
        return f"Its user may not write: {error}", "Widen that user's commands and keys in its ACL."
    if isinstance(error, OutOfMemoryError):
        return f"It takes no writes: {error}", "Give it more memory."
    if isinstance(error, ResponseError):
        return f"It refuses a write: {error}", "See its log and its settings, and check REDIS_URL."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return (
            f"Its certificate is not trusted: {error}",
            "Name its authority in REDIS_URL, with `?ssl_ca_certs=/path/to/ca.pem`.",
        )
    return f"It does not answer: {error}", "Start it, or correct REDIS_URL."
