"""The stack under test, its receivers and its generated people."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from tests.benchmarks.mail_sink import running_mail_sink
from tests.benchmarks.receiver import TOKEN_TAIL, running_receiver
from tests.harness import newsletter
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until

# Person n is user `un`, and recipient n. The first of them also have a number and a mailbox.
WITH_NUMBERS = 60_000
FIRST_NUMBER = 12_022_000_000

_PROVIDERS = """
[fcm-{speed}]
kind = "fcm"
rate = 1000000
http2 = true
credentials_file = "{receiver.credentials_file}"
base_url = "{url}"
ca_file = "{receiver.ca_file}"

[sms-{speed}]
kind = "twilio"
rate = 200
receipts = false
base_url = "{sms_url}"
ca_file = "{carrier.ca_file}"
account_sid = "AC0"
auth_token = "t"
sender = "+12025550100"

[mail-{speed}]
kind = "smtp"
rate = 1000000
host = "127.0.0.1"
port = {smtp_port}
tls = "none"
sender = "hello@example.com"
"""
# A release does not know this kind. Any P-256 key serves for VAPID.
_WEB_PUSH = """
[webpush-quick]
kind = "webpush"
rate = 1000000
http2 = true
private_key_file = "{receiver.folder}/key.pem"
subject = "mailto:hello@example.com"
allowed_hosts = ["{host}"]
ca_file = "{receiver.ca_file}"
"""
_PEOPLE = f"""
SET session_replication_role = replica;
INSERT INTO notifier_recipient (id, user_id, locale, attributes)
SELECT n, 'u' || n, 'en', jsonb_build_object('name', 'Fan ' || n, 'first_name', 'Ann ' || n)
FROM generate_series({{0}}, {{1}}) n;
INSERT INTO notifier_address (recipient_id, kind, value, platform)
SELECT n, 1, lpad(n::text, 9, '0') || '{TOKEN_TAIL}', 'fcm' FROM generate_series({{0}}, {{1}}) n;
INSERT INTO notifier_address (recipient_id, kind, value)
SELECT n, channel, value FROM generate_series({{0}}, least({{1}}, {WITH_NUMBERS})) n,
    LATERAL (VALUES (2, 'u' || n || '@example.com'), (3, '+' || {FIRST_NUMBER} + n))
        AS a (channel, value);
INSERT INTO notifier_preference (recipient_id, channel, type_key, enabled)
SELECT n, 1, 'security_tips', false FROM generate_series({{0}}, {{1}}, 20) n;
"""
_UNFINISHED = """
SELECT FROM notifier_fanout WHERE closed_at IS NULL
UNION ALL SELECT FROM matches_matchjob WHERE status = 'fired' AND follow_up_by IS NOT NULL
"""
_TEMPLATES = {
    "push": {"title": "New contests", "body": "{{ user.name }}, this week's contests are open."},
    "sms": {"body": "This week's contests are open."},
    "email": newsletter.PARTS,
}


@contextmanager
def running_world(folder, program=None):
    with ExitStack() as running:
        receiver = running.enter_context(running_receiver(folder / "receiver"))
        # One that also took the pushes would time the texts late, and in bunches.
        carrier = running.enter_context(running_receiver(folder / "carrier"))
        sink = running.enter_context(running_mail_sink(folder))
        providers = folder / "providers.toml"
        accounts = partial(_PROVIDERS.format, receiver=receiver, carrier=carrier)
        web_push = _WEB_PUSH.format(receiver=receiver, host=receiver.url.removeprefix("https://"))
        providers.write_text(
            accounts(speed="quick", url=receiver.url, sms_url=carrier.url, smtp_port=sink.port)
            + accounts(
                speed="slow",
                url=receiver.slow_url,
                sms_url=carrier.slow_url,
                smtp_port=sink.slow_port,
            )
            + ("" if program else web_push)
        )
        leases = {"NOTIFIER_LEASE_SECONDS": "10"}
        stack = Stack(folder / "stack", providers=providers, environment=leases, program=program)
        yield World(folder, running.enter_context(stack), receiver, carrier, sink)


class World:
    def __init__(self, folder, stack, receiver, carrier, sink):
        self.folder, self.stack = folder, stack
        self.receiver, self.carrier, self.sink = receiver, carrier, sink
        self.api, self.sql = stack.api, stack.sql
        self.people = 0
        # A release's table of addresses names this column `channel`.
        [(self.kind_column,)] = self.sql(
            "SELECT attname FROM pg_attribute"
            " WHERE attrelid = 'notifier_address'::regclass AND attname IN ('kind', 'channel')"
        )
        # Caps stay on, and so does their cost.
        self.sql(
            "UPDATE notifier_notificationtype SET cap_count = 1000 WHERE cap_count IS NOT NULL"
        )
        # So do limits, though these people's numbers are in a row. A release has none to raise.
        if self.kind_column == "kind":
            self.api.raise_code_limits()
        for key, source in newsletter.LAYOUTS.items():
            self.api.call("PUT", f"/layouts/{key}", {"source": source})
        self._use("quick")

    @contextmanager
    def slow_providers(self):
        self._use("slow")
        yield
        self._use("quick")

    def populate(self, people):
        """Adds people until there are so many. It leaves the tables without statistics."""
        self.in_halves(_PEOPLE.replace("kind", self.kind_column), self.people + 1, people)
        self.people = max(self.people, people)
        self.sql(f"SELECT setval('notifier_recipient_id_seq', {self.people})")

    def in_halves(self, statement, first, last):
        middle = (first + last) // 2
        with ThreadPoolExecutor() as pool:
            halves = [(first, middle), (middle + 1, last)] if first <= last else []
            list(pool.map(lambda half: self.sql(statement.format(*half)), halves))

    def audience(self, people):
        key = f"{people.start}-{people.stop}"
        if not self.sql("SELECT FROM campaigns_recipientlist WHERE key = %s", [key]):
            body = json.dumps({"userIds": [f"u{number}" for number in people]})
            self.api.call("PUT", f"/lists/{key}", raw=body)
        return {"listId": key}

    def start_campaign(self, channel, audience, **more):
        path = self.draft_campaign(channel, audience, **more)
        self.api.call("POST", f"{path}/start")
        return path

    def draft_campaign(self, channel, audience, **more):
        templates = {"en": {channel: _TEMPLATES[channel]}}
        draft = {
            "name": "Benchmark",
            "channel": channel,
            "templates": templates,
            "audience": audience,
        }
        return f"/campaigns/{self.api.call('POST', '/campaigns', draft | more)['campaignId']}"

    def wait_idle(self):
        """Returns when the last outcome was recorded."""
        busy = "SELECT FROM notifier_lease UNION ALL SELECT FROM notifier_pending LIMIT 1"
        wait_until(lambda: not self.sql(busy), timeout=600, interval=0.1)
        recorded = time.time()
        wait_until(
            lambda: not self.sql(_UNFINISHED),
            timeout=900,
            interval=0.2,
        )
        return recorded

    def _use(self, speed):
        self.sql("UPDATE notifier_account SET disabled = name NOT LIKE %s", [f"%-{speed}"])
        time.sleep(0.6)
