"""Decides whether a message or its account is at fault when a provider declines without saying.

It is first held against the message, which tries the next account. The account is stopped when it
declines several destinations with no acceptance between. The message fails only when every account
has declined it, none is stopped, and one has gone on accepting others. Otherwise it waits.

A `local` answer is known to be about the destination. It never stops the account, and needs no
proof that the account is well.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from django.db.models import Min
from django.utils import timezone
from django.utils.crypto import salted_hmac

from notifier import channels
from notifier.accounts import rate_limits
from notifier.codes import Reason, Status
from notifier.delivery_keys import DeliveryKey
from notifier.models import DeliveryEvent
from notifier.providers.base import Outcome, Result
from notifier.sending.policy import RetryDecision
from notifier.sending.work import Attempt

_LONGEST_WAIT_SECONDS = 900
# Calls that were under way beside the declined one prove nothing.
_OVERLAP_SECONDS = 0.5

# When each account first refused a message, by the account's name.
RefusedBy = Mapping[str, datetime]


def refusals(keys: Iterable[DeliveryKey]) -> dict[DeliveryKey, dict[str, datetime]]:
    """Return the accounts that declined these deliveries or reported them lost, and when."""
    found: dict[DeliveryKey, dict[str, datetime]] = defaultdict(dict)
    if wanted := list(keys):
        events = DeliveryEvent.objects.filter(
            recipient_id__in={key.recipient for key in wanted},
            notification_id__in={key.notification for key in wanted},
            reason__in=[Reason.DECLINED, Reason.UNDELIVERED],
        )
        firsts = events.values_list(*DeliveryEvent.columns(wanted[0]), "account").annotate(
            Min("created_at")
        )
        for *key, account, at in firsts:
            found[DeliveryKey(*key)][account] = at
    return dict(found)


def declined_since_acceptance(answers: Sequence[tuple[Attempt, Outcome]]) -> set[str]:
    """Return the destinations that one account has declined since its last acceptance."""
    destinations = set()
    for attempt, outcome in reversed(answers):
        if outcome.result is Result.ACCEPTED:
            break
        if outcome.result is Result.DECLINED and not outcome.local:
            destinations.add(_destination(attempt))
    return destinations


def _destination(attempt: Attempt) -> str:
    """Identify a destination.

    A person's devices count as one, as does a number under many user ids.
    """
    if channels.spec_for(attempt.key.channel).has_devices:
        return str(attempt.key.recipient)
    return salted_hmac("declined", attempt.address.lower(), algorithm="sha256").hexdigest()[:16]


def decide(attempt: Attempt, outcome: Outcome, refused_by: RefusedBy) -> RetryDecision:
    """Decide what becomes of a declined attempt. `refused_by` tells of the attempts before it."""
    account, now = attempt.account, timezone.now()
    first_at = refused_by.get(account.name) if account else None
    others = [other for other in attempt.route if other is not account and not other.disabled]
    untried = any(other.name not in refused_by for other in others)
    if account and not untried:
        is_well = outcome.local or (
            first_at is not None
            and rate_limits.recent_results(account).accepted_at
            > first_at.timestamp() + _OVERLAP_SECONDS
        )
        suspects = others if outcome.local else [account, *others]
        if is_well and not any(
            rate_limits.recent_results(each).declines_everyone for each in suspects
        ):
            status = Status.UNKNOWN if attempt.is_resend else Status.FAILED
            return RetryDecision(status, Reason.REJECTED, dead_letter=not outcome.local)
    wait = 0.0
    if first_at or not untried:
        # As long again as it has waited so far, which doubles the waits.
        so_far = (now - min(refused_by.values(), default=now)).total_seconds()
        wait = min(
            max(so_far, attempt.target.notification.type.retry_seconds), _LONGEST_WAIT_SECONDS
        )
    return RetryDecision(Status.PENDING, Reason.DECLINED, wait, uses_attempt=False)
