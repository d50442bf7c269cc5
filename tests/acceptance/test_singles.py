from concurrent.futures import ThreadPoolExecutor

from tests.harness.api import outcomes
from tests.harness.waiting import wait_until


def test_login_code_is_texted_confirmed_and_forgotten(stack, api, sandbox):
    user = api.user()
    sent = api.final(api.notify(user, "login_code", {"code": "90210473"}))

    assert outcomes(sent) == [("sms", "delivered", None)]
    [text] = sandbox.messages()
    assert (text["to"], text["id"]) == (user["phone"], sent["deliveries"][0]["providerMessageId"])
    assert "90210473" in text["body"]
    assert text["ttl"] <= 60
    assert "90210473" not in stack.logs()
    assert (
        stack.sql("SELECT id FROM notifier_notification WHERE data::text LIKE '%90210473%'") == []
    )


def test_twenty_simultaneous_calls_make_one_notification(api, sandbox):
    user = api.user()

    def call(_):
        return api.notify(user, "order_shipped", {"orderId": "7"}, idempotencyKey="order-7")

    with ThreadPoolExecutor(20) as pool:
        [notification_id] = set(pool.map(call, range(20)))

    api.final(notification_id)
    assert sorted(message["channel"] for message in sandbox.messages()) == ["email", "push"]
    assert len(api.get(f"/users/{user['userId']}/notifications")) == 2


def test_opt_out_between_acceptance_and_send_holds(stack, api, sandbox):
    user = api.user()
    with stack.frozen("transactional.email"):
        notification_id = api.notify(user, "order_shipped", {"orderId": "8"})
        api.prefer(user, "order_shipped", "email", False)

    sent = api.final(notification_id)
    assert outcomes(sent) == [("email", "skipped", "opted_out"), ("push", "sent", None)]
    assert [message["channel"] for message in sandbox.messages()] == ["push"]


def test_intake_goes_on_while_redis_is_frozen(stack, api, sandbox):
    user = api.user()
    with stack.frozen("redis"):
        notification_id = api.notify(user, "order_shipped", {"orderId": "9"})

    assert api.final(notification_id)["status"] == "sent"
    assert len(sandbox.messages()) == 2


def test_a_dead_workers_messages_follow_their_types_policy(stack, api, sandbox):
    user = api.user()
    sandbox.switch("smtp", fault="take_and_hang", faultCalls=2)
    charge = api.notify(user, "payment_charged", {"amount": "$5", "reference": "R1"})
    order = api.notify(user, "order_shipped", {"orderId": "10"}, channels=["email"])
    wait_until(lambda: len(sandbox.messages()) == 2)

    stack.signal("transactional.email")

    assert outcomes(api.final(charge)) == [("email", "unknown", "worker_lost")]
    assert outcomes(api.final(order)) == [("email", "sent", None)]
    assert sorted(message["subject"] for message in sandbox.messages()) == [
        "Copy: Order 10 has shipped",
        "Order 10 has shipped",
        "Your payment of $5",
    ]
