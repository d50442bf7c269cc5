"""Login codes beside one caller's heavy requests."""

import base64
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from tests.benchmarks.figures import Figure
from tests.benchmarks.latency import traffic
from tests.benchmarks.memory import MemoryWatch
from tests.benchmarks.world import WITH_NUMBERS
from tests.harness import newsletter
from tests.harness.waiting import wait_until

_FORGET_IMPORTED = """
SET session_replication_role = replica;
DELETE FROM notifier_address WHERE recipient_id > {0};
DELETE FROM notifier_recipient WHERE id > {0};
"""


def _batch(type, size, data=None):
    one = {"type": type, "data": data, "idempotencyKey": uuid4().hex}
    body = {"notifications": [one | {"userId": f"u{n}"} for n in range(10_001, 10_001 + size)]}
    return "POST", "/notifications/batch", json.dumps(body), "application/json", 202


def _import():
    tag = uuid4().hex[:8]
    rows = "".join(f"{tag}-{n},{tag}-{n}@example.com,Fan {n}\n" for n in range(20_000))
    return "POST", "/users/import", f"userId,email,name\n{rows}", "text/csv", 200


def _large_mail(type, content):
    file = {"filename": "a.pdf", "contentType": "application/pdf", "content": content}
    body = {"userId": "u10001", "type": type, "idempotencyKey": uuid4().hex, "attachments": [file]}
    return "POST", "/notifications", json.dumps(body), "application/json", 202


def _send(world, request):
    method, path, raw, content_type, status = request
    started = time.monotonic()
    answer = world.api.request(method, path, raw=raw, content_type=content_type)
    assert answer.status_code == status, answer.content
    return time.monotonic() - started


def heavy_requests(world):
    world.populate(WITH_NUMBERS)
    mail = world.api.define(["email"], templates={"en": {"email": newsletter.PARTS}})
    items = "{% for item in items %}<p>{{ item.name }} joined.</p>{% endfor %}"
    parts = {"subject": "{{ count }} joined", "layout": "weekly", "html": items}
    digest = world.api.define(
        ["email"], templates={"en": {"email": parts}}, digest={"windowSeconds": 1}
    )
    content = base64.b64encode(os.urandom(10 << 20)).decode()
    nested = '{"userIds": [' + "[[]]," * 13_000_000 + "0]}"
    loads = {
        "8 batches of 250 newsletters": [_batch(mail, 250) for _ in range(8)],
        "a batch of 1,000 newsletters": [_batch(mail, 1000)],
        "a batch of 1,000 digest items": [_batch(digest, 1000, {"name": "Ann"})],
        "8 imports of 20,000 rows": [_import() for _ in range(8)],
        "24 mails of 10 MB": [_large_mail(mail, content) for _ in range(24)],
        "62 MB of nested lists": [("PUT", "/lists/x", nested, "application/json", 413)],
        "63 MB of empty lines": [("POST", "/users/import", "\n" * (63 << 20), "text/csv", 413)],
    }
    watches = {
        n: MemoryWatch(world.stack.status["processes"][n]) for n in ("site", "transactional.email")
    }
    traffic(world, 2, codes=20)
    for name, requests in loads.items():
        with ThreadPoolExecutor(len(requests) + 1) as threads:
            answers = [threads.submit(_send, world, request) for request in requests]
            watching = threads.submit(_watch_until_sent, world, watches, answers)
            waits = traffic(world, 2, codes=10)
            while not watching.done():
                waits += traffic(world, 1, codes=10)
        watching.result()
        yield Figure(f"Slowest code beside {name}", max(waits), "s", under=1)
        under = 2 if len(answers) == 1 else None
        yield Figure(
            "  Their slowest answer", max(each.result() for each in answers), "s", under=under
        )
    # The imported people have the ids that later benchmarks give to theirs.
    world.sql(_FORGET_IMPORTED.format(world.people))
    yield Figure("Largest site process", watches["site"].peak, "MB")
    yield Figure("Largest mail worker", watches["transactional.email"].peak, "MB", under=300)


def _watch_until_sent(world, watches, answers):
    def is_sent():
        for watch in watches.values():
            watch()
        owed = "SELECT FROM notifier_pending WHERE queue = 'transactional.email' LIMIT 1"
        return all(answer.done() for answer in answers) and not world.sql(owed)

    wait_until(is_sent, timeout=300, interval=0.25)
