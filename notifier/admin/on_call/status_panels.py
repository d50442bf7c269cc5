"""The front page's headline figures and queues. They show what they can without Redis."""

from typing import Any

from django.http import HttpRequest
from redis import RedisError

from notifier.admin import display, front_page
from notifier.codes import Priority, Status
from notifier.models import DeadLetter, NotificationType
from notifier.monitoring import backlog, latency
from notifier.runtime import heartbeats

_COUNT_LIMIT = 10_000
_LATE_TICK_SECONDS = 10
_SLOW_CODE_SECONDS = 5
# How long work may wait before its queue is shown as late.
_PATIENCE_SECONDS = {"critical": 5, "transactional": 60, "bulk": 900}


@front_page.panel(
    "Right now",
    "admin/on_call/vitals.html",
    permission="notifier.view_pending",
    order=10,
    wide=True,
)
def _vitals(request: HttpRequest) -> dict[str, Any]:
    context: dict[str, Any] = {
        "failed": _dead_letters(Status.FAILED),
        "unknown": _dead_letters(Status.UNKNOWN),
        "paused_types": NotificationType.objects.filter(paused=True).order_by("key"),
    }
    try:
        tick_age, codes = heartbeats.tick_age(), latency.recent(Priority.CRITICAL)
    except RedisError:
        return context | {"redis_is_away": True}
    median, slowest = codes.percentile(50), codes.percentile(99)
    return context | {
        "tick_age": "Never" if tick_age is None else display.duration(round(tick_age)),
        "tick_is_late": tick_age is None or tick_age > _LATE_TICK_SECONDS,
        "codes": codes.count,
        "median": median and display.duration(median),
        "slowest": slowest and display.duration(slowest),
        "codes_are_slow": (slowest or 0) > _SLOW_CODE_SECONDS,
    }


@front_page.panel(
    "Queues", "admin/on_call/queues.html", permission="notifier.view_pending", order=20
)
def _queues(request: HttpRequest) -> dict[str, Any]:
    queues = backlog.by_queue()
    try:
        workers = {queue.queue: sum(heartbeats.workers(queue.queue).values()) for queue in queues}
    except RedisError:
        workers = {}
    return {
        "queues": [
            {
                "backlog": queue,
                "oldest": display.duration(queue.oldest_seconds) if queue.waiting else "",
                "is_late": queue.oldest_seconds > _PATIENCE_SECONDS[queue.queue.partition(".")[0]],
                "workers": workers.get(queue.queue),
            }
            for queue in queues
        ]
    }


def _dead_letters(status: Status) -> str:
    count = DeadLetter.objects.filter(status=status)[:_COUNT_LIMIT].count()
    return f"{count:,}{'+' if count == _COUNT_LIMIT else ''}"
