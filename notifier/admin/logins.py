"""Limits how often staff passwords can be tried."""

from contextlib import suppress
from datetime import timedelta
from ipaddress import ip_address
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone

from notifier.admin import theme
from notifier.models.staff import LoginAttempt

WINDOW_MINUTES = 5
TRIES_PER_USERNAME = 5
TRIES_PER_ADDRESS = 50


class LoginForm(theme.AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        username = self.cleaned_data.get("username", "").lower()[:150]
        if not username or not self.cleaned_data.get("password"):
            return super().clean()
        address = _client_address(self.request)[:64]
        since = timezone.now() - timedelta(minutes=WINDOW_MINUTES)
        LoginAttempt.objects.filter(made_at__lt=since).delete()
        # Noted before it is counted, so that simultaneous tries cannot all slip under the limit.
        attempt = LoginAttempt.objects.create(username=username, address=address)
        own = LoginAttempt.objects.filter(username=username)
        if (
            own.count() > TRIES_PER_USERNAME
            or LoginAttempt.objects.filter(address=address).count() > TRIES_PER_ADDRESS
        ):
            attempt.delete()
            raise ValidationError(f"Too many failed logins. Try again in {WINDOW_MINUTES} minutes.")
        cleaned = super().clean()
        own.delete()
        return cleaned


def _client_address(request: HttpRequest) -> str:
    """Return the client's IP address.

    It looks past proxies on private addresses, or one guesser behind them would lock out all staff.

    It stops at the nearest public address: the sender may have made up whatever comes before it.
    """
    address = request.META.get("REMOTE_ADDR", "")
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    with suppress(ValueError):
        while hops and not ip_address(address).is_global:
            address = str(ip_address(hops.pop().strip()))
    return address
