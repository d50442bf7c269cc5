from uuid import uuid4

import psycopg
from celery import Celery

from campaigns.targeting.selection import EXACT_MEMBERS_UP_TO
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign
from tests.harness.receiver import DRIP_HEAD, running_receiver
from tests.harness.staff_session import StaffSession
from tests.harness.waiting import wait_until

SLOW_CALLERS = 60


def owe_callbacks(stack, user_id, url, callers):
    """Makes new callers, each of which is owed a report on this user's notification."""
    stack.sql(
        """
        WITH caller AS (
            INSERT INTO notifier_caller (name, callback_url, callback_secret, created_at)
            SELECT gen_random_uuid(), %s, 'whsec_c2VjcmV0', now() FROM generate_series(1, %s)
            RETURNING id
        )
        INSERT INTO notifier_callback (caller_id, notification_id, recipient_id, kind)
        SELECT caller.id, n.id, r.id, 'notification.final'
        FROM caller, notifier_notification n JOIN notifier_recipient r ON r.id = n.recipient_id
        WHERE r.user_id = %s
        """,
        [url, callers, user_id],
    )


def test_slow_receivers_a_stuck_upload_and_a_stuck_cleanup_hold_up_nothing_else(stack, api):
    user, shoppers = api.user(), api.crowd(EXACT_MEMBERS_UP_TO + 1)
    user_id = user["userId"]
    api.final(api.notify(user, api.define()))
    stack.sql("INSERT INTO django_session VALUES ('expired', '', '2000-01-01')")

    def state(pk):
        return stack.sql("SELECT state FROM notifier_upload WHERE id = %s", [pk])[0][0]

    def faults():
        query = "SELECT callback_fault FROM notifier_caller WHERE callback_url = %s"
        return {fault for (fault,) in stack.sql(query, [slow.url])}

    with (
        running_receiver() as slow,
        running_receiver() as quick,
        psycopg.connect(stack.status["databaseUrl"]) as holder,
        Celery(broker=stack.status["redisUrl"], set_as_current=False) as beat,
    ):
        holder.execute("SELECT FROM django_session WHERE session_key = 'expired' FOR UPDATE")
        holder.execute("SELECT FROM notifier_recipient WHERE user_id = %s FOR UPDATE", [user_id])
        for _ in range(4):
            beat.send_task("notifier.cleanup", queue="housekeeping")
        stuck = StaffSession(stack).upload(f"userId,n\n{user_id},first\n")
        follower = StaffSession(stack).upload(f"userId,n\n{user_id},second\n")
        slow.answer(DRIP_HEAD)
        owe_callbacks(stack, user_id, slow.url, SLOW_CALLERS)
        wait_until(lambda: len(slow.calls) >= SLOW_CALLERS)

        owe_callbacks(stack, user_id, quick.url, 1)
        wait_until(lambda: quick.calls)
        # On a busy machine the first slow calls may have timed out before the last were made.
        assert "" in faults()

        other = StaffSession(stack).upload(f"userId\n{uuid4().hex}\n")
        campaign = Campaign(api, shoppers, localTime=in_seconds(3 * 86_400)[:16])
        assert campaign.do("start")["waves"] == []
        wait_until(lambda: campaign.read()["waves"] and state(other) == "finished")
        campaign.do("cancel")
        assert (state(stuck), state(follower)) == ("running", "waiting")

        wait_until(lambda: faults() == {"No answer within 15 s."})
        stack.sql(
            "UPDATE notifier_caller SET callback_url = '' WHERE callback_url = %s", [slow.url]
        )

    wait_until(lambda: state(follower) == "finished")
    assert api.get(f"/users/{user_id}")["attributes"] == {"n": "second"}
    wait_until(lambda: not stack.sql("SELECT FROM django_session WHERE session_key = 'expired'"))
