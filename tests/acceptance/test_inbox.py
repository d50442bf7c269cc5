from collections import Counter

import psycopg

from tests.harness.campaigns import Campaign
from tests.harness.inbox import as_user, bodies, inbox_campaign, inbox_type, unread_counts
from tests.harness.waiting import wait_until

_READERS = """
SELECT user_id FROM notifier_inboxitem JOIN notifier_recipient r ON r.id = recipient
WHERE user_id = ANY(%s)
"""
_OPEN_FANOUTS = """
SELECT FROM notifier_fanout JOIN notifier_notification n ON n.id = notification_id
WHERE origin ->> 'campaignId' = %s AND closed_at IS NULL
"""
_BLOCKED = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'notifier_inboxtext'::regclass"


def test_a_worker_killed_in_mid_campaign_leaves_one_item_each(stack, api):
    fans = api.crowd(1500)
    campaign = inbox_campaign(api, fans, rate=100).start()
    wait_until(lambda: stack.sql(_READERS, [fans]))

    # The lock stops the worker after its claim, and before it has written the items.
    with psycopg.connect(stack.status["databaseUrl"]) as blocker:
        blocker.execute("LOCK notifier_inboxtext IN SHARE MODE")
        wait_until(lambda: stack.sql(_BLOCKED))
        stack.signal("bulk.push")
        assert 0 < len(stack.sql(_READERS, [fans])) < len(fans)
    campaign.do("pause")
    campaign.edit(rate=None)
    campaign.do("resume")
    campaign.reaches("finished")

    assert Counter(user_id for (user_id,) in stack.sql(_READERS, [fans])) == Counter(fans)
    assert campaign.counts == {"audience": 1500, "sent": 1500}


def test_a_push_providers_outage_holds_up_no_item(stack, api, sandbox):
    fans = api.crowd(2500)
    sandbox.switch("fcm", fault="unavailable")
    pushes = Campaign(api, fans).start()
    wait_until(lambda: sandbox.stats("fcm")["calls"])

    api.final(api.notify({"userId": fans[0]}, inbox_type(api, priority="bulk")))
    inbox_campaign(api, fans).start().reaches("finished")

    assert bodies(api, fans[0]) == ["Hello", "Hello"]
    assert pushes.do("cancel")["counts"]["sent"] == 0
    wait_until(lambda: not stack.sql(_OPEN_FANOUTS, [str(pushes.id)]))


def test_a_stream_opens_and_follows_changes_while_redis_is_frozen(stack, api):
    user = api.user()
    app = as_user(api, user["userId"])
    earlier = unread_counts(api.url, app.key)
    assert next(earlier) == 0
    api.notify(user, inbox_type(api))
    assert next(earlier) == 1

    with stack.frozen("redis"):
        later = unread_counts(api.url, app.key)
        assert next(later) == 1
        app.call("POST", "/me/inbox/read", {"all": True})
        assert (next(earlier), next(later)) == (0, 0)
