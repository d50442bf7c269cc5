"""The usual design: one Celery task for each message, which keeps its record through the ORM."""

import os
import sys
from datetime import date
from functools import cache

import django
import orjson
import pyqwest
from celery import Celery

from tests.benchmarks.peers.bare_loop import HEADERS, message, transport_options

QUEUE = "peer"

# Without Celery's Django fixup, which would cost it a new connection for each task.
app = Celery("peer", broker=os.environ.get("REDIS_URL"), fixups=[], set_as_current=False)
app.conf.update(task_default_queue=QUEUE, task_ignore_result=True)


@cache
def client(folder):
    return pyqwest.SyncClient(pyqwest.SyncHTTPTransport(**transport_options(folder)))


@app.task(name="peer.send", shared=False)
def send(url, folder, number):
    from notifier.models import Address, DeliveryEvent

    address = Address.objects.get(recipient=number, kind=1)
    key = DeliveryEvent.columns((0, 0, 1, address.pk, date(2000, 1, 1)))
    record = DeliveryEvent.objects.create(**key, kind="attempt", status=2)
    body = orjson.dumps({"message": message(number) | {"token": address.value}})
    response = client(folder).post(f"{url}/v1/projects/sandbox/messages:send", HEADERS, body)
    record.status, record.detail = 3, response.json()["name"]
    record.save(update_fields=["status", "detail"])


if __name__ == "__main__":
    url, folder, start, stop = sys.argv[1:]
    django.setup()
    # Queued first, and not timed.
    for number in range(int(start), int(stop)):
        send.delay(url, folder, number)
    app.Worker(
        concurrency=2, quiet=True, loglevel="ERROR", without_mingle=True, without_gossip=True
    ).start()
