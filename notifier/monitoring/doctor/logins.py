"""Checks single sign-on."""

from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.models import Group

from notifier.monitoring.doctor.findings import Finding
from notifier.sign_on import options, provider
from notifier.sign_on.errors import SignOnFailed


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
