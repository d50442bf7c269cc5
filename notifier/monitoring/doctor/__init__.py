"""Examines a deployment, and says how to fix each fault. It sends nothing and changes no data."""

from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import Error
from redis import RedisError

from notifier import accounts
from notifier.monitoring.doctor import services, setup, work
from notifier.monitoring.doctor.findings import Finding

Check = Callable[[], Iterator[Finding]]


def examine() -> dict[str, list[Finding] | None]:
    """Return each area's findings, or None where another fault keeps it from being checked."""
    areas: dict[str, Check] = {
        "Settings": setup.environment,
        "PostgreSQL": services.database,
        "Redis": services.redis,
        "Provider accounts": setup.provider_accounts,
        "Workers": work.workers,
        "Queues": work.queues,
    }
    if settings.NOTIFIER_OIDC:
        areas["Single sign-on"] = setup.sign_on
    with accounts.read_only():
        return {area: _run(check) for area, check in areas.items()}


def _run(check: Check) -> list[Finding] | None:
    findings = []
    try:
        for finding in check():
            findings.append(finding)
    except (Error, RedisError):
        return findings or None
    return findings
