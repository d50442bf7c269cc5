"""A login code, an order update, and someone who has opted out."""

from collections import Counter
from collections.abc import Iterator

from config.demo.stage import Stage, SummaryLine


def play(stage: Stage) -> Iterator[SummaryLine]:
    stage.console.print("Sending a login code and two order updates")
    shopper, quiet = f"shopper-{stage.run}", f"opted-out-{stage.run}"
    # A new number each time, since one may have only five codes in ten minutes.
    phone = f"+120255501{int(stage.run, 16) % 80:02}"
    for user in (shopper, quiet):
        stage.call("PUT", f"/users/{user}", {"email": f"{user}@example.com", "emailVerified": True})
        stage.call("POST", f"/users/{user}/devices", {"token": f"{user}-phone", "platform": "fcm"})
    stage.call("PUT", f"/users/{shopper}", {"phone": phone})
    for channel in ("push", "email"):
        choice = {"type": "order_shipped", "channel": channel, "enabled": False}
        stage.call("PUT", f"/users/{quiet}/preferences", choice)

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
