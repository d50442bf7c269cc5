"""The main job on a whole stack. This is the one such test that `make test` runs."""

from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign, once_each, people, received
from tests.harness.matches import Match, alike
from tests.harness.waiting import wait_until


def test_a_code_an_order_a_reminder_and_a_campaign_each_arrive_once(api, sandbox):
    user, fans, shoppers = api.user(), api.crowd(20), people(api, 20)
    match = Match(api, alike(fans, "a"))

    code = api.notify(user, "login_code", {"code": "123456"})
    order = api.notify(user, "order_shipped", {"orderId": "A-7"})
    match.start_in(1800)
    campaign = Campaign(api, shoppers, "email").start()

    assert outcomes(api.final(code)) == [("sms", "delivered", None)]
    assert outcomes(api.final(order)) == [("email", "sent", None), ("push", "sent", None)]
    wait_until(lambda: match.job()["status"] == "finished")
    campaign.reaches("finished")
    assert "123456" in sandbox.messages(user["phone"])[0]["body"]
    assert received(sandbox) == once_each(
        [user["phone"], user["token"], user["userId"], *fans, *shoppers]
    )
