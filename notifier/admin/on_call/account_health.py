"""How an account is doing: its state, its share of failed calls, and its last error."""

from typing import NamedTuple

from django.db.models import Subquery
from redis import RedisError

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.admin import display
from notifier.codes import Reason
from notifier.models import Account, DeliveryEvent

_UNSTEADY_SHARE, _FAILING_SHARE = 0.05, 0.5
# No index has the account, so only the newest are read.
_EVENTS_SEARCHED = 20_000
_ERRORS = [
    *[Reason.PROVIDER_ERROR, Reason.RETRIES_EXHAUSTED, Reason.NO_ANSWER],
    *[Reason.THROTTLED, Reason.MISCONFIGURED, Reason.DECLINED],
]


class AccountState(NamedTuple):
    state: str
    use: str = ""
    calls: str = ""


def account_state(row: Account) -> AccountState:
    """Return an account's state by its row, which workers take up to half a second to follow."""
    live = accounts.named(row.name)
    if live is None:
        return AccountState(display.badge("Not in the providers file"))
    try:
        health = rate_limits.health(live)
    except RedisError:
        return AccountState(display.badge("Waiting for Redis", "bad"))
    rate = row.rate or live.settings.rate
    use = display.gauge(health.usage, rate, f"{health.usage:,g} of {rate:,g} a second")
    return AccountState(display.badge(*_state(row, health)), use, _calls(health))


def last_errors() -> dict[str, str]:
    """Return each account's last error. They come from delivery events, which an erasure clears."""
    newest = Subquery(DeliveryEvent.objects.order_by("-pk").values("pk")[:1])
    errors = DeliveryEvent.objects.filter(pk__gt=newest - _EVENTS_SEARCHED, reason__in=_ERRORS)
    return {
        event.account: f"{display.when(event.created_at, seconds=True)}: "
        + (event.detail or event.get_reason_display())
        for event in errors.order_by("account", "-pk").distinct("account")
    }


def _state(row: Account, health: rate_limits.Health) -> tuple[str, display.Mood]:
    if row.disabled:
        return "Disabled", "warn"
    if row.fault:
        return "Refused", "bad"
    if health.breaker_open or health.failed_share >= _FAILING_SHARE:
        return "Failing", "bad"
    if health.throttled:
        return "Throttled", "warn"
    if health.failed_share >= _UNSTEADY_SHARE:
        return "Unsteady", "warn"
    return "Working", "good" if health.calls else "quiet"


def _calls(health: rate_limits.Health) -> str:
    period = f"in {rate_limits.RECENT_MINUTES} min"
    if not health.calls:
        return f"Presumed: no calls {period}"
    return (
        f"{health.failed:,} of {health.calls:,} calls failed {period} ({health.failed_share:.0%})"
    )
