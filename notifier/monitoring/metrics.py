"""Prometheus metrics. They are read from PostgreSQL and Redis, so any site process has them all."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from itertools import accumulate
from math import inf

from django.db.models import Count
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from redis import RedisError

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.codes import Priority, Status
from notifier.fanout import counts
from notifier.models import DeadLetter
from notifier.models.callbacks import Callback
from notifier.monitoring import backlog, latency
from notifier.notifications import refused
from notifier.providers.base import Result
from notifier.runtime import heartbeats, pools
from notifier.sending import costs


class _Everything(Collector):
    def collect(self) -> Iterable[Metric]:
        yield from _from_database()
        try:
            from_redis = list(_from_redis())
        except RedisError:
            from_redis = []
        yield GaugeMetricFamily("notifier_redis_up", "1 if Redis answers.", bool(from_redis))
        yield from from_redis


def render() -> bytes:
    return generate_latest(_Everything())


def _from_database() -> Iterator[Metric]:
    queues = backlog.by_queue()
    yield _gauge(
        "backlog",
        "Messages, and people of running fan-outs, that wait to be sent.",
        queue={line.queue: line.waiting for line in queues},
    )
    yield _gauge(
        "oldest_waiting_seconds",
        "How long the oldest due work has waited.",
        queue={line.queue: line.oldest_seconds for line in queues},
    )
    letters = dict(DeadLetter.objects.values_list("status").annotate(Count("id")))
    yield _gauge(
        "dead_letters",
        "Deliveries that wait for a person.",
        status={status.code: letters.get(status, 0) for status in (Status.FAILED, Status.UNKNOWN)},
    )
    yield GaugeMetricFamily(
        "notifier_callbacks_owed", "Calls that callers are owed.", Callback.objects.count()
    )
    yield _gauge(
        "audience_failed_share",
        "Of the people tried by a reminder or alert that can still go out, those worth a retry.",
        type=counts.failed_shares(),
    )
    yield _gauge(
        "refused_by_limits",
        "Requests to phone numbers that a limit has refused, in the last 10 to 20 minutes.",
        country=refused.by_country(timedelta(minutes=10)),
    )
    live = accounts.current()
    yield _gauge("allowance_limit", "Units a second.", account={a.name: a.rate for a in live})
    yield _gauge("account_disabled", "1 if it is off.", account={a.name: a.disabled for a in live})
    yield _gauge(
        "account_refused",
        "1 if the provider refuses its credentials or settings.",
        account={a.name: bool(a.fault) for a in live},
    )


def _from_redis() -> Iterator[Metric]:
    age = heartbeats.tick_age()
    yield GaugeMetricFamily(
        "notifier_tick_age_seconds", "Since the last complete tick.", inf if age is None else age
    )
    yield GaugeMetricFamily(
        "notifier_housekeeping_failed",
        "1 if a step of the last round failed.",
        heartbeats.housekeeping_failed(),
    )
    yield _gauge(
        "worker_processes",
        "Live worker processes, on every machine.",
        queue={queue: sum(heartbeats.workers(queue).values()) for queue in pools.needed()},
    )
    health = {account.name: rate_limits.health(account) for account in accounts.current()}
    yield _gauge(
        "allowance_used",
        "Units a second, over the last ten seconds.",
        account={name: state.usage for name, state in health.items()},
    )
    yield _gauge(
        "breaker_open",
        "1 while calls are held back after failures.",
        account={name: state.breaker_open for name, state in health.items()},
    )
    yield _gauge(
        "account_throttled",
        "1 while the provider has asked for a pause.",
        account={name: state.throttled for name, state in health.items()},
    )
    yield _outcomes(health)
    yield _segments()
    yield _latencies()


def _segments() -> Metric:
    metric = CounterMetricFamily(
        "notifier_sms_segments", "Segments that providers accepted.", labels=["account", "country"]
    )
    for account in accounts.current():
        for country, segments in sorted(costs.segments_by_country(account).items()):
            metric.add_metric([account.name, country], segments)
    return metric


def _outcomes(health: Mapping[str, rate_limits.Health]) -> Metric:
    metric = CounterMetricFamily(
        "notifier_outcomes", "Provider calls, by how they ended.", labels=["account", "outcome"]
    )
    for name, state in health.items():
        for result in Result:
            metric.add_metric([name, result.value], state.outcomes.get(result.value, 0))
    return metric


def _latencies() -> Metric:
    metric = HistogramMetricFamily(
        "notifier_latency_seconds",
        "From a single notification being due to a provider taking it.",
        labels=["priority"],
    )
    for priority in Priority:
        histogram = latency.total(priority)
        bounds = map(floatToGoString, latency.BOUNDS)
        buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
        metric.add_metric([priority.code], buckets, histogram.seconds)
    return metric


def _gauge(name: str, meaning: str, **by_label: Mapping[str, float]) -> Metric:
    [(label, values)] = by_label.items()
    metric = GaugeMetricFamily(f"notifier_{name}", meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], float(value))
    return metric
