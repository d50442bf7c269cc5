"""Works through the callbacks that are owed, a batch for one caller at a time.

A caller has one task under way. While that waits for the receiver it holds only its own thread and
sockets, so no receiver can hold up another.
"""

import logging
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from django.db import InterfaceError, OperationalError, close_old_connections, transaction
from django.db.models import OuterRef, Subquery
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
# The callers under way in a process share this many calls, so that it never runs out of sockets.
SHARED_CALLS = 1000

T = TypeVar("T")

_callers_under_way: set[int] = set()
# All tasks query through this one thread, so that a thousand of them need one connection.
_database = ThreadPoolExecutor(1, "callback-rows")


def wake_due_callers() -> None:
    earliest = Callback.objects.filter(caller=OuterRef("pk")).order_by("due_at").values("due_at")
    owed = Caller.objects.alias(due_at=Subquery(earliest[:1])).filter(due_at__lte=Now())
    for caller_id in owed.values_list("pk", flat=True):
        _wake(caller_id)


def send_due(caller_id: int) -> None:
    _callers_under_way.add(caller_id)
    try:
        more = _send_batch(caller_id)
    finally:
        _callers_under_way.discard(caller_id)
        with suppress(RedisError):
            redis_client.client().delete(f"callbacks:{caller_id}")
    if more:
        _query(_wake, caller_id)


def drop_stale() -> None:
    stale = Callback.objects.filter(created_at__lt=Now() - LONGEST_OWED).values("pk")
    while dropped := Callback.objects.filter(pk__in=stale[:10_000]).delete()[0]:
        logger.warning("Gave up %s callbacks that were owed for a week", dropped)


def _wake(caller_id: int) -> None:
    with suppress(RedisError):
        if redis_client.client().set(f"callbacks:{caller_id}", 1, nx=True, ex=_LEASE_SECONDS):
            waking.publish(TASK, caller_id, queue=HOUSEKEEPING)


def _query(step: Callable[..., T], *arguments: Any) -> T:
    def run() -> T:
        close_old_connections()
        return step(*arguments)

    return _database.submit(run).result()


def _send_batch(caller_id: int) -> bool:
    """Post one batch of a caller's callbacks, and return True if more may be due."""
    caller = _query(_find_caller, caller_id)
    if caller is None:
        return False
    size = max(1, min(BATCH_SIZE, SHARED_CALLS // max(1, len(_callers_under_way))))
    callbacks = _query(_take, caller, size)
    if messages := _query(_describe, callbacks):
        url, secret = caller.callback_url, caller.callback_secret
        answers = posting.post_all(url, secret, list(messages.values()))
        _query(_record, caller, dict(zip(messages, answers, strict=True)))
    return len(callbacks) == size


def _find_caller(caller_id: int) -> Caller | None:
    """Return the caller, or None after dropping its callbacks if it has no URL."""
    caller = Caller.objects.filter(pk=caller_id).first()
    if caller and not caller.callback_url:
        caller.callbacks.all().delete()
        return None
    return caller


@transaction.atomic
def _take(caller: Caller, size: int) -> list[Callback]:
    """Count an attempt at due rows, and plan the next as if it had failed.

    So one that crashes its process ends as any failure does, and the random waits soon part it from
    the rest of its batch.
    """
    due = caller.callbacks.filter(due_at__lte=Now()).order_by("due_at")
    taken = list(due.select_for_update(skip_locked=True)[:size])
    callbacks = _give_up_spent(caller, taken)
    for callback in callbacks:
        callback.attempts += 1
        _plan_retry(callback, at_least=_LEASE_SECONDS)
    Callback.objects.bulk_update(callbacks, ["attempts", "due_at"])
    return callbacks


def _describe(callbacks: list[Callback]) -> dict[Callback, posting.Message]:
    messages = {}
    for callback in callbacks:
        try:
            record = history.get(public_id(callback.notification_id, callback.recipient_id))
            body = CallbackEvent.serialize(callback, record=record)
        except NotFound:
            # The person has been erased since.
            callback.delete()
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            logger.exception("Could not write callback %s", callback.pk)
        else:
            messages[callback] = posting.Message(f"evt_{callback.pk.hex}", body)
    return messages


def _record(caller: Caller, answers: dict[Callback, posting.PostResult]) -> None:
    failures = {callback: answer for callback, answer in answers.items() if answer.fault}
    Callback.objects.filter(pk__in=[c.pk for c in answers if c not in failures]).delete()
    again = _give_up_spent(caller, list(failures))
    for callback in again:
        _plan_retry(callback, at_least=failures[callback].retry_after or 0)
    Callback.objects.bulk_update(again, ["due_at"])
    _note_health(caller, list(failures.values()))


def _give_up_spent(caller: Caller, callbacks: list[Callback]) -> list[Callback]:
    """Delete the callbacks that have no attempt left, and return the others."""
    if spent := [c.pk for c in callbacks if c.attempts > len(RETRY_SECONDS)]:
        Callback.objects.filter(pk__in=spent).delete()
        logger.warning("Gave up %s callbacks to %s", len(spent), caller.name)
    return [callback for callback in callbacks if callback.pk not in spent]


def _plan_retry(callback: Callback, *, at_least: float) -> None:
    usual = RETRY_SECONDS[min(callback.attempts, len(RETRY_SECONDS)) - 1]
    wait = max(usual * random.uniform(0.8, 1.2), at_least)
    callback.due_at = timezone.now() + timedelta(seconds=wait)


def _note_health(caller: Caller, failures: list[posting.PostResult]) -> None:
    row = Caller.objects.filter(pk=caller.pk, callback_url=caller.callback_url)
    fault = failures[-1].fault if failures else ""
    if any(answer.gone for answer in failures):
        fault = f"{caller.callback_url} answered 410 Gone, so it was removed."
        row.update(callback_url="", callback_fault=fault)
    elif fault != caller.callback_fault:
        row.update(callback_fault=fault)
