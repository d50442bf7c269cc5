import base64
import json
import time
from importlib import import_module

from celery import current_app
from django.conf import settings
from django.db.models import F
from django.db.models.functions import Least, Now

from notifier import accounts
from notifier.models import Fanout, Pending
from notifier.runtime import heartbeats, redis_client
from notifier.runtime.pools import POOLS
from notifier.sending import recorder
from tests.harness.waiting import wait_until


class Workers:
    """Runs what the broker holds, a task at a time, so that a test can act between two steps.

    What needs workers that run at once, or that die, belongs in tests/acceptance.
    """

    def __init__(self):
        for module in current_app.conf.imports:
            import_module(module)

    def tick(self):
        for queue, pool in POOLS.items():
            heartbeats.announce(queue, "test", pool.processes)
        for name in settings.TICK_TASKS:
            current_app.tasks[name].run()

    def run_one(self, queue):
        """Runs a queue's next task, and waits for its outcomes. False if there is none."""
        message = redis_client.client().rpop(queue)
        if message:
            message = json.loads(message)
            arguments, _, _ = json.loads(base64.b64decode(message["body"]))
            current_app.tasks[message["headers"]["task"]].run(*arguments)
            assert recorder.get().flush(60)
        return bool(message)

    def step(self, queues=POOLS):
        """One tick, and every task that follows from it."""
        # A new bucket is empty for some milliseconds, in which the next account would get the work.
        for account in accounts.configured():
            redis_client.client().hsetnx(f"ratelimit:{account.name}", "at", time.time() - 1)
        self.tick()
        while sum(self.run_one(queue) for queue in queues):
            pass

    def run_until(self, condition):
        return wait_until(lambda: self.step() or condition())

    def finish(self, api, notification_id):
        """Runs until a notification is final, and returns it."""
        return self.run_until(lambda: (n := api.notification(notification_id))["final"] and n)

    def finish_fanouts(self):
        self.run_until(lambda: not Fanout.objects.filter(closed_at=None).exists())

    def skip_waits(self):
        """Moves the clock on to when every retry and fallback is due."""
        Pending.objects.filter(parked=False).update(due_at=Least(F("due_at"), Now()))


def note_ticks():
    for name in settings.TICK_TASKS:
        heartbeats.note_tick(name)
