import csv
import io
import json

from django.db import connection
from django.utils import timezone

from notifier.codes import Channel, ChunkState, Status
from notifier.deliveries import partitions
from notifier.models import Chunk, Fanout

_FILL = """
INSERT INTO notifier_delivery (
    recipient, notification, address, lease, claimed_at, day, chunk, template, channel, status,
    reason, attempts, account, resend
)
SELECT n, %s, n, 0, now(), %s, 0, 0, %s, %s, 0, 1, 0, false FROM generate_series(%s, %s) AS n
"""


def body_of(response):
    assert response.status_code == 200, response.content
    return b"".join(response.streaming_content)


def json_lines(body):
    return [json.loads(line) for line in body.splitlines()]


def csv_rows(body):
    return list(csv.DictReader(io.StringIO(body.decode()), strict=True))


def swell(thousands):
    """Gives the latest fan-out the chunks and deliveries of a large send to erased people."""
    fanout, first = Fanout.objects.latest("pk"), 10**9
    Chunk.objects.bulk_create(
        Chunk(
            fanout=fanout,
            after=start - 1,
            through=start + 999,
            state=ChunkState.DONE,
            size=1000,
            members=list(range(start, start + 1000)),
        )
        for start in range(first, first + thousands * 1000, 1000)
    )
    sent = [fanout.notification_id, fanout.notification.day, Channel.PUSH.value, Status.SENT.value]
    with connection.cursor() as cursor:
        cursor.execute(_FILL, [*sent, first, first + thousands * 1000 - 1])


def drop_today():
    """As retention will."""
    today = timezone.now().date()
    partitions.drop(today)
    return today
