"""The Celery app. It only wakes workers: what is owed lives in PostgreSQL."""

import os
from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections

from notifier.runtime import pools

# Django's checks load the whole site, which workers and beat would then keep in memory.
os.environ["CELERY_SKIP_CHECKS"] = "1"

app = Celery("notifier")
app.set_default()
app.conf.update(
    broker_url=settings.REDIS_URL,
    broker_transport="config.reconnecting:Transport",
    # Left to itself, Celery accepts any certificate.
    broker_use_ssl=settings.REDIS_URL.startswith("rediss:") and {"ssl_cert_reqs": "required"},
    # A request must not wait for a Redis that is down or frozen; the tick repeats a lost wake.
    broker_transport_options={
        "socket_timeout": 0.5,
        "socket_connect_timeout": 0.5,
        "max_retries": 0,
    },
    task_publish_retry=False,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    # A Redis that is full, say, must not end a worker: it may be sending codes without Redis.
    broker_channel_error_retry=True,
    # A spawned process has all of Django to import first.
    worker_proc_alive_timeout=60,
    # With late acks, a Redis outage crashes a worker or leaves it with no free slots.
    task_acks_late=False,
    worker_disable_prefetch=True,
    worker_enable_remote_control=False,
    worker_consumer="config.reconnecting:PromptConsumer",
    # Otherwise every task reconnects to the database, which costs 20 ms.
    CELERY_DB_REUSE_MAX=1000,
    task_ignore_result=True,
    task_default_queue=pools.CONTROL,
    imports=["notifier.tasks", "matches.tasks", "campaigns.tasks"],
    beat_scheduler="config.reconnecting:PromptScheduler",
    beat_schedule={
        **{
            task: {
                "task": task,
                "schedule": 1.0,
                "options": {"queue": pools.CONTROL, "expire_seconds": 5},
            }
            for task in settings.TICK_TASKS
        },
        "notifier.cleanup": {
            "task": "notifier.cleanup",
            "schedule": 600.0,
            "options": {"queue": pools.HOUSEKEEPING, "expire_seconds": 600},
        },
    },
)


@signals.task_prerun.connect
def replace_broken_connections(**_: Any) -> None:
    close_old_connections()


@signals.setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """Keep Django's logging. Celery leaves it alone when this signal has a receiver."""
