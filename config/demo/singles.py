"""A login code, an order update, and someone who has opted out."""

from collections import Counter
from collections.abc import Iterator

from config.demo.stage import Stage, SummaryLine

# Without limits, a sign-up form can be made to text any number at your cost.
_CODE_LIMITS = [
    {"per": "address", "count": 10, "perSeconds": 600},
    {"per": "country", "count": 10_000, "perSeconds": 60},
]


def play(stage: Stage) -> Iterator[SummaryLine]:
    stage.console.print("Sending a login code and two order updates")
    shopper, quiet = f"shopper-{stage.run}", f"opted-out-{stage.run}"
    phone = "+12025550143"
    for user in (shopper, quiet):
        stage.call("PUT", f"/users/{user}", {"email": f"{user}@example.com", "emailVerified": True})
        stage.call("POST", f"/users/{user}/devices", {"token": f"{user}-phone", "platform": "fcm"})
    stage.call("PUT", f"/users/{shopper}", {"phone": phone})
    for channel in ("push", "email"):
        choice = {"type": "order_shipped", "channel": channel, "enabled": False}
        stage.call("PUT", f"/users/{quiet}/preferences", choice)

    login_code = stage.call("GET", "/types/login_code")
    if not login_code["limits"]:
        stage.call("PUT", "/types/login_code", login_code | {"limits": _CODE_LIMITS})
    stage.notify(shopper, "login_code", code="481516")
    texts = stage.sandbox("messages", to=phone)
    yield "A login code", f"{len(texts)} SMS: {texts[0]['body']}" if texts else "nothing"

    stage.notify(shopper, "order_shipped", orderId="A-1042")
    channels = Counter(message["channel"] for message in stage.sandbox("messages", q=shopper))
    yield "An order update", f"{channels['push']} push and {channels['email']} email"

    skipped = stage.notify(quiet, "order_shipped", orderId="A-1043")
    reasons = ", ".join({str(delivery["reason"]) for delivery in skipped["deliveries"]})
    received = len(stage.sandbox("messages", q=quiet))
    yield "The same, to an opted-out user", f"{received} messages ({skipped['status']}: {reasons})"
