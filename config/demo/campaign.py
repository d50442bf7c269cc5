"""An SMS campaign that fills its account's allowance, and a login code that overtakes it."""

import time
from collections.abc import Iterator

from config.demo.stage import Row, Stage

CUSTOMERS = 1000
_PREFIX = "+1303555"
_CODE_PHONE = "+12025550188"
_OFFER = "Hi {{ user.first_name | default('there') }}, boots are half price until Sunday."


def play(stage: Stage) -> Iterator[Row]:
    marker, waiting = f"sale-{stage.run}", f"logging-in-{stage.run}"
    with stage.console.status(f"Writing a campaign to {CUSTOMERS:,} generated customers"):
        rows = "".join(f"{marker}-{n},{_PREFIX}{n:04},{marker}\n" for n in range(CUSTOMERS))
        stage.call("POST", "/users/import", csv=f"userId,phone,segment\n{rows}")
        stage.call("PUT", f"/users/{waiting}", {"phone": _CODE_PHONE})
        draft = {
            "name": "Winter sale",
            "channel": "sms",
            "templates": {"en": {"sms": {"body": _OFFER}}},
            "audience": {"filter": [{"field": "segment", "op": "eq", "value": marker}]},
        }
        path = f"/campaigns/{stage.call('POST', '/campaigns', draft)['campaignId']}"

    def offers() -> list[dict[str, float]]:
        texts = stage.sandbox("messages", q=_PREFIX, limit=2 * CUSTOMERS)
        return [text for text in texts if text["at"] > started_at]

    started_at = time.time()
    stage.call("POST", f"{path}/start")
    stage.until(offers)
    stage.console.print("Asking for a login code while the campaign is going out")
    asked_at = time.time()
    request = {"type": "login_code", "data": {"code": "902214"}, "idempotencyKey": marker}
    stage.call("POST", "/notifications", request | {"userId": waiting})
    stage.follow("Campaign", CUSTOMERS, lambda: stage.call("GET", path)["counts"]["sent"])

    def codes() -> list[dict[str, float]]:
        return [text for text in stage.sandbox("messages", to=_CODE_PHONE) if text["at"] > asked_at]

    code_at, texts = stage.until(codes)[0]["at"], offers()
    phones = len({text["to"] for text in texts})
    overtaken = sum(text["at"] > code_at for text in texts)
    yield f"A campaign to {CUSTOMERS:,} customers", f"{len(texts):,} SMS, on {phones:,} phones"
    yield (
        "A login code in mid campaign",
        f"after {(code_at - asked_at) * 1000:.0f} ms, ahead of {overtaken:,} campaign SMS",
    )
