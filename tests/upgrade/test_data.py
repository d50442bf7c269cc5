"""A released version fills a stack. Today's code migrates it as it runs, and then takes over."""

import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest
import requests

from config.stack.ports import free_port
from tests.harness import campaigns
from tests.harness.api import in_seconds, outcomes
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until

SHOPPERS = 60
_COLUMNS = """
SELECT table_name, column_name FROM information_schema.columns
WHERE table_name IN ('notifier_notificationtype', 'notifier_delivery')
"""


def fill(stack):
    api, sandbox, made = stack.api, stack.sandbox, SimpleNamespace()
    made.user = user = api.user(locale="pt-BR", attributes={"first_name": "Ana"})
    api.prefer(user, "order_shipped", "email", False)
    edited = api.get("/types/order_shipped") | {"maxAttempts": 3}
    push = {"title": "Pedido", "body": "{{ user.first_name }}: {{ orderId }}"}
    edited["templates"]["pt"] = {"push": push}
    api.call("PUT", "/types/order_shipped", edited)
    made.sent = api.notify(user, "order_shipped", {"orderId": "1"}, idempotencyKey="first")
    made.scheduled = api.notify(user, "order_shipped", {"orderId": "2"}, sendAt=in_seconds(3600))
    api.final(made.sent)

    api.final(
        api.notify(user, api.define(["email"], priority="bulk", body="{{ unsubscribe_url }}"))
    )
    made.link = sandbox.messages(user["email"])[-1]["body"].strip()

    made.leaver, made.newsletter = api.user(), api.define(["email"], body="{{ unsubscribe_url }}")
    api.final(api.notify(made.leaver, made.newsletter))
    requests.post(sandbox.messages(made.leaver["email"])[0]["body"].strip()).raise_for_status()

    sandbox.switch("fcm", fault="error", faultCalls=1)
    made.dead = api.final(api.notify(user, api.define(maxAttempts=1)))["notificationId"]

    made.fans = api.crowd(5)
    made.match = api.match(made.fans, players=("p1", "p2"))
    sides = [{"name": "North", "playing": ["p1"]}, {"name": "South", "playing": ["p9"]}]
    api.call("PUT", f"/matches/{made.match}/lineup", {"sides": sides})

    made.shoppers = campaigns.people(api, SHOPPERS)
    api.call("PUT", "/lists/shoppers", {"userIds": made.shoppers})
    made.campaign = campaigns.Campaign(api, {"listId": "shoppers"}, rate=2).start()
    wait_until(lambda: made.campaign.counts.get("sent"))
    made.campaign.do("pause")
    busy = "SELECT FROM notifier_chunk WHERE state IN (2, 3, 4) OR stale"
    wait_until(lambda: not stack.sql(busy))
    made.offered = Counter(m["to"] for m in sandbox.messages() if m["to"] in made.shoppers)
    return made


def read(stack, made):
    user = f"/users/{made.user['userId']}"
    paths = [
        *(user, f"{user}/notifications", "/types/order_shipped", "/dead-letters"),
        *(f"/notifications/{id}" for id in (made.sent, made.scheduled, made.dead)),
        *(f"/matches/{made.match}{end}" for end in ("", "/lineup", f"/users/{made.fans[0]}/teams")),
        *(made.campaign.path, "/lists/shoppers"),
    ]
    metrics = stack.api.request("GET", "/metrics").text
    names = dict.fromkeys(re.findall(r"^# TYPE (\w+)", metrics, re.M))
    return {path: stack.api.get(path) for path in paths} | {"metrics": names}


def as_far_as(old, new):
    """The new document without the fields that it has gained."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def migrate_under_traffic(folder, old):
    """Neither the migration nor a request may be the loser of a deadlock."""
    user, ids = old.api.user(), []
    with ThreadPoolExecutor() as threads:
        migration = threads.submit(Stack(folder).command, "migrate")
        while not wait([migration], timeout=0.05).done:
            ids.append(old.api.notify(user, "security_alert", {"event": "B"}))
    assert migration.result().returncode == 0, migration.result().stderr
    assert all(old.api.final(id)["status"] in ("sent", "delivered") for id in ids)
    assert "deadlock" not in old.logs().lower()


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("data"), free_port()
    with Stack(folder, port=port, program=[sys.executable, release / "manage.py"]) as old:
        made = fill(old)
        made.documents, made.columns = read(old, made), set(old.sql(_COLUMNS))
        migrate_under_traffic(folder, old)
        visitor = old.api.user()
        ids = [old.api.notify(visitor, "security_alert", {"event": "A"}) for _ in range(5)]
        made.meanwhile = [outcomes(old.api.final(id)) for id in ids]
        made.arrived_meanwhile = len(old.sandbox.messages(visitor["email"]))
        made.erased_meanwhile = old.api.request("DELETE", f"/users/{visitor['userId']}").status_code
    with Stack(folder, port=port) as stack:
        made.documents_now = read(stack, made)
        yield stack, made


def test_released_processes_go_on_working_after_the_migration(upgraded):
    _, made = upgraded

    assert made.meanwhile == [[("email", "sent", None), ("push", "sent", None)]] * 5
    assert (made.arrived_meanwhile, made.erased_meanwhile) == (5, 204)


def test_the_tables_that_released_code_reads_whole_gain_no_column(upgraded):
    stack, made = upgraded

    assert set(stack.sql(_COLUMNS)) == made.columns


def test_everything_reads_as_it_did(upgraded):
    _, made = upgraded

    assert as_far_as(made.documents, made.documents_now) == made.documents


def test_an_idempotency_key_still_holds(upgraded):
    stack, made = upgraded
    again = stack.api.notify(made.user, "order_shipped", {"orderId": "1"}, idempotencyKey="first")

    assert again == made.sent


def test_a_scheduled_send_goes_with_the_edited_wording_and_the_preferences(upgraded):
    stack, made = upgraded
    stack.sql("UPDATE notifier_pending SET due_at = now() WHERE fanout_id = 0")

    ended = outcomes(stack.api.final(made.scheduled))
    assert ended == [("email", "skipped", "opted_out"), ("push", "sent", None)]
    assert [m["body"] for m in stack.sandbox.messages(made.user["token"])].count("Ana: 2") == 1


def test_a_dead_letter_can_be_replayed(upgraded):
    stack, made = upgraded
    [letter] = made.documents["/dead-letters"]
    stack.api.call("POST", f"/dead-letters/{letter['deadLetterId']}/replay")

    assert outcomes(stack.api.final(made.dead)) == [("push", "sent", None)]


def test_an_unsubscribe_link_still_works(upgraded):
    stack, made = upgraded

    assert requests.post(made.link, {"List-Unsubscribe": "One-Click"}).status_code == 200
    latest = stack.api.get(f"/users/{made.user['userId']}")["preferenceChanges"][0]
    assert (latest["enabled"], latest["source"]) == (False, "One-click unsubscribe")


def test_an_earlier_unsubscribe_now_holds_for_its_mailbox(upgraded):
    stack, made = upgraded
    namesake = stack.api.user(email=made.leaver["email"])

    ended = stack.api.final(stack.api.notify(namesake, made.newsletter))
    assert outcomes(ended) == [("email", "skipped", "opted_out")]


def test_a_match_reminds_its_entrants_of_their_absent_player(upgraded):
    stack, made = upgraded
    stack.api.schedule(made.match, 1800)
    wait_until(lambda: stack.api.job(made.match)["status"] == "finished")

    for fan in made.fans:
        [message] = stack.sandbox.messages(fan)
        assert "1 of your" in message["body"]


def test_a_paused_campaign_goes_to_the_rest_and_only_to_them(upgraded):
    stack, made = upgraded
    made.campaign.edit(rate=None)
    made.campaign.do("resume")
    made.campaign.reaches("finished")

    rest = Counter(m["to"] for m in stack.sandbox.messages() if m["to"] in made.shoppers)
    assert 0 < len(made.offered) < SHOPPERS
    assert made.offered + rest == Counter(made.shoppers)
    assert made.campaign.counts == {"audience": SHOPPERS, "sent": SHOPPERS}
