"""Checks the settings and the provider accounts."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import ImproperlyConfigured
from django.http.request import validate_host
from phonenumbers import SUPPORTED_REGIONS

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.channels import WITH_PROVIDER
from notifier.codes import Priority
from notifier.monitoring.doctor.findings import Finding
from notifier.runtime.pools import needed, queue_for
from notifier.sign_on import options, provider
from notifier.sign_on.errors import SignOnFailed


def environment() -> Iterator[Finding]:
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
    if (region := settings.NOTIFIER_PHONE_REGION) and region not in SUPPORTED_REGIONS:
        yield Finding(
            f"NOTIFIER_PHONE_REGION is {region}, which names no country.",
            "Give a two-letter ISO code, such as GB. Until then, numbers need their country code.",
        )
    if public.scheme != "https" and public.hostname not in ("127.0.0.1", "localhost"):
        yield Finding(
            "Receipts, unsubscribe links and admin passwords travel unencrypted.",
            "Put a TLS proxy in front, and give NOTIFIER_PUBLIC_URL its https address.",
            minor=True,
        )


def provider_accounts() -> Iterator[Finding]:
    try:
        configured = accounts.configured()
    except ImproperlyConfigured as error:
        yield Finding(str(error), "Correct the file, then restart the site and the workers.")
        return
    if not configured:
        yield Finding("There are none.", "Set NOTIFIER_PROVIDERS: see docs/providers.md.")
        return
    carried = {(p, a.provider.channel) for a in configured for p in a.priorities}
    queues = [queue_for(p, c) for c in WITH_PROVIDER for p in Priority if (p, c) not in carried]
    if idle := [queue for queue in queues if queue in needed()]:
        yield Finding(
            f"No account carries {', '.join(idle)}, so such messages fail.",
            "If you use them, add an account or widen its `priorities`.",
            minor=True,
        )
    for given in configured:
        for warning in given.warnings:
            yield Finding(f"{given.name}: {warning}", "See docs/providers.md.", minor=True)
    if all(account.disabled for account in accounts.current()):
        yield Finding("All are switched off, so nothing is sent.", "Enable them in the admin.")
        return
    for account in accounts.current():
        if account.disabled:
            yield Finding(f"{account.name} is switched off.", "Enable it in the admin.", minor=True)
        elif account.fault and rate_limits.recent_results(account).declines_everyone:
            yield Finding(
                f"The provider declines every message of {account.name}: {account.fault}",
                "Check its sender and what the provider lets it send. Sending resumes by itself.",
            )
        elif account.fault:
            yield Finding(
                f"The provider refuses {account.name}: {account.fault}",
                "Correct its credentials in the providers file, then restart the workers.",
            )
        elif rate_limits.health(account).breaker_open:
            yield Finding(
                f"Calls to {account.name} are failing, so its breaker is open.",
                "Check the provider's status and the way to it. Sending resumes by itself.",
            )


def sign_on() -> Iterator[Finding]:
    try:
        provider.check()
    except SignOnFailed as failure:
        remedy = "Check NOTIFIER_OIDC_ISSUER, the provider's status and the way to it."
        if not settings.NOTIFIER_PASSWORD_LOGIN:
            remedy += " Until then nobody can log in, unless NOTIFIER_PASSWORD_LOGIN is true."
        yield Finding(str(failure), remedy)
    known = {options.SUPERUSER, *Group.objects.values_list("name", flat=True)}
    for name in sorted(options.current().granted_groups - known):
        yield Finding(
            f"NOTIFIER_OIDC_GROUPS gives {name}, but Notifier has no such group.",
            f"Make it in the admin, or put one of these before the =: {', '.join(sorted(known))}.",
        )
