"""The downtime of an upgrade: `notifier migrate` on a release's data."""

import sys
import time
from pathlib import Path
from tempfile import mkdtemp

from tests.benchmarks.figures import Figure
from tests.benchmarks.world import running_world
from tests.harness import release
from tests.harness.stack import Stack

PEOPLE = 1_000_000
# Everyone has an iPhone, a mailbox and a number. Each has had three orders and a campaign, and one
# in ten has a retry on record, an opt-out, a suppression and a scheduled send.
_HISTORY = """
SET session_replication_role = replica;
INSERT INTO notifier_recipient (id, user_id) SELECT n, 'u' || n FROM generate_series({0}, {1}) n;
INSERT INTO notifier_address (recipient_id, channel, value, platform)
SELECT n, channel, value, platform FROM generate_series({0}, {1}) n, LATERAL (VALUES
    (1, repeat(md5(n::text), 2), 'apns'), (2, 'u' || n || '@example.com', ''),
    (3, '+' || 12020000000 + n, '')
) AS a (channel, value, platform);
INSERT INTO notifier_notification (
    id, recipient_id, idempotency_key, type_id, wording_id, channels, data, day, send_at, expires_at
)
SELECT 3 * n + k, n, 'order-' || k, t.id, t.wording_id, '{{1}}', '{{"orderId": "A1"}}',
    current_date, now(), now() + interval '1 day'
FROM generate_series({0}, {1}) n, generate_series(0, 2) k, notifier_notificationtype t
WHERE t.key = 'order_shipped';
INSERT INTO notifier_delivery (
    recipient, notification, address, lease, claimed_at, day, chunk, template, channel, status,
    reason, attempts, account, resend
)
SELECT n, CASE k WHEN 3 THEN 1 ELSE 3 * n + k END, n, 1, now(), current_date, 0, 1, 1, 3, 0, 1, 1,
    false
FROM generate_series({0}, {1}) n, generate_series(0, 3) k;
INSERT INTO notifier_event (
    recipient_id, notification_id, channel, address_id, day, kind, status, reason, account, detail
)
SELECT n, 3 * n, 1, n, current_date, 'attempt', 1, 30, 'fcm', 'Status 500'
FROM generate_series({0}, {1}, 10) n;
INSERT INTO notifier_preference (recipient_id, channel, type_key, enabled)
SELECT n, 2, 'marketing', false FROM generate_series({0}, {1}, 10) n;
INSERT INTO notifier_suppression (digest, channel, cause, sender)
SELECT encode(sha256(('u' || n || '@example.com')::bytea), 'hex'), 2, 'complaint', ''
FROM generate_series({0}, {1}, 10) n;
INSERT INTO notifier_pending (notification_id, recipient_id, channel, queue, due_at)
SELECT 3 * n, n, 2, 'transactional.email', now() + interval '1 day'
FROM generate_series({0}, {1}, 10) n;
"""


def migrations(world):
    folder = Path(mkdtemp(dir=world.folder))
    assert release.unpack([*release.RELEASES.values()][-1], folder / "code"), "Fetch the history"
    with running_world(folder, program=[sys.executable, folder / "code" / "manage.py"]) as old:
        old.in_halves(_HISTORY, 1, PEOPLE)
        old.sql("VACUUM ANALYZE")
        # The stack's own PostgreSQL stays up, as an operator's would.
        with old.stack.without_restarts():
            for name in old.stack.status["processes"].keys() - {"postgres", "redis"}:
                for process in old.stack.family(name):
                    process.kill()
            old.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            began = time.monotonic()
            result = Stack(old.stack.folder).command("migrate")
            seconds = time.monotonic() - began
    assert result.returncode == 0, result.stderr
    yield Figure("Migrating a million users with history", seconds, "s")
