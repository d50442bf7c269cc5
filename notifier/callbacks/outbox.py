"""Works through the callbacks that are owed, a batch for one caller at a time.

A caller has one task under way, so a slow receiver holds one housekeeping process at most.
"""

import logging
import random
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Now
from django.utils import timezone
from redis import RedisError

from notifier.callbacks import posting
from notifier.callbacks.documents import CallbackEvent
from notifier.delivery_keys import public_id
from notifier.errors import NotFound
from notifier.models import Caller
from notifier.models.callbacks import Callback
from notifier.notifications import history
from notifier.runtime import redis_client, waking
from notifier.runtime.pools import HOUSEKEEPING

logger = logging.getLogger(__name__)

TASK = "notifier.call_back"
BATCH_SIZE = posting.AT_ONCE
# The waits between attempts, which add up to about three days.
RETRY_SECONDS = (5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
# Callbacks to a receiver that hangs may pile up faster than their attempts are used.
LONGEST_OWED = timedelta(days=7)
# After this long, the batch of a worker that died is taken by another.
_LEASE_SECONDS = 2 * posting.TIMEOUT_SECONDS


def wake_due_callers() -> None:
    earliest = Callback.objects.filter(caller=OuterRef("pk")).order_by("due_at").values("due_at")
    owed = Caller.objects.alias(due_at=Subquery(earliest[:1])).filter(due_at__lte=Now())
    for caller_id in owed.values_list("pk", flat=True):
        _wake(caller_id)


def send_due(caller_id: int) -> None:
    try:
        caller = Caller.objects.filter(pk=caller_id).first()
        more = caller is not None and _send_batch(caller) == BATCH_SIZE
    finally:
        with suppress(RedisError):
            redis_client.client().delete(f"callbacks:{caller_id}")
    if more:
        _wake(caller_id)


def drop_stale() -> None:
    stale = Callback.objects.filter(created_at__lt=Now() - LONGEST_OWED).values("pk")
    while dropped := Callback.objects.filter(pk__in=stale[:10_000]).delete()[0]:
        logger.warning("Gave up %s callbacks that were owed for a week", dropped)


def _wake(caller_id: int) -> None:
    with suppress(RedisError):
        if redis_client.client().set(f"callbacks:{caller_id}", 1, nx=True, ex=_LEASE_SECONDS):
            waking.publish(TASK, caller_id, queue=HOUSEKEEPING)


def _send_batch(caller: Caller) -> int:
    if not caller.callback_url:
        caller.callbacks.all().delete()
        return 0
    callbacks = _take(caller)
    events = {callback: event for callback in callbacks if (event := _event(callback))}
    answers = posting.post_all(caller.callback_url, caller.callback_secret, list(events.values()))
    failures = {c: answer for c, answer in zip(events, answers, strict=True) if answer.fault}
    again = [callback for callback in failures if callback.attempts < len(RETRY_SECONDS)]
    for callback in again:
        wait = RETRY_SECONDS[callback.attempts] * random.uniform(0.8, 1.2)
        wait = max(wait, failures[callback].retry_after or 0)
        callback.due_at = timezone.now() + timedelta(seconds=wait)
    Callback.objects.bulk_update(again, ["due_at"])
    Callback.objects.filter(pk__in=[c.pk for c in set(callbacks) - set(again)]).delete()
    if given_up := len(failures) - len(again):
        logger.warning("Gave up %s callbacks to %s", given_up, caller.name)
    if answers:
        _note_health(caller, list(failures.values()))
    return len(callbacks)


@transaction.atomic
def _take(caller: Caller) -> list[Callback]:
    """Leases due rows. Those returned count the attempts before this one."""
    due = caller.callbacks.filter(due_at__lte=Now()).order_by("due_at")
    callbacks = list(due.select_for_update(skip_locked=True)[:BATCH_SIZE])
    Callback.objects.filter(pk__in=[callback.pk for callback in callbacks]).update(
        due_at=Now() + timedelta(seconds=_LEASE_SECONDS), attempts=F("attempts") + 1
    )
    return callbacks


def _event(callback: Callback) -> posting.Event | None:
    """None if the person has been erased since."""
    try:
        record = history.get(public_id(callback.notification_id, callback.recipient_id))
    except NotFound:
        return None
    return posting.Event(f"evt_{callback.pk.hex}", CallbackEvent.of(callback, record=record))


def _note_health(caller: Caller, failures: list[posting.PostResult]) -> None:
    row = Caller.objects.filter(pk=caller.pk, callback_url=caller.callback_url)
    fault = failures[-1].fault if failures else ""
    if any(answer.gone for answer in failures):
        fault = f"{caller.callback_url} answered 410 Gone, so it was removed."
        row.update(callback_url="", callback_fault=fault)
    elif fault != caller.callback_fault:
        row.update(callback_fault=fault)
