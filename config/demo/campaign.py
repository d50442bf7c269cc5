"""An SMS campaign that fills its account's rate limit, and a login code that overtakes it."""

import time
from collections.abc import Iterator
from typing import Any

from config.demo.stage import Stage, SummaryLine

# Only 555-0100 to 555-0199 are kept for fiction, so it takes several area codes.
_PHONES = [
    f"+1{area}55501{number:02}"
    for area in (206, 212, 213, 303, 305, 312, 404, 415, 512, 617)
    for number in range(100)
]
CUSTOMERS = len(_PHONES)
_CODE_PHONE = "+12025550188"
_OFFER = "Hi {{ user.first_name | default('there') }}, boots are half price until Sunday."


def play(stage: Stage) -> Iterator[SummaryLine]:
    marker, waiting = f"sale-{stage.run}", f"logging-in-{stage.run}"
    with stage.console.status(f"Writing a campaign to {CUSTOMERS:,} generated customers"):
        # These customers have no quiet hours. Otherwise their texts would wait for the morning.
        rows = "".join(
            f"{marker}-{n},{phone},{marker},00:00-00:00\n" for n, phone in enumerate(_PHONES)
        )
        stage.call("POST", "/users/import", csv=f"userId,phone,segment,quietHours\n{rows}")
        stage.call("PUT", f"/users/{waiting}", {"phone": _CODE_PHONE})
        draft = {
            "name": "Winter sale",
            "channel": "sms",
            "templates": {"en": {"sms": {"body": _OFFER}}},
            "audience": {"filter": [{"field": "segment", "op": "eq", "value": marker}]},
        }
        path = f"/campaigns/{stage.call('POST', '/campaigns', draft)['campaignId']}"

    def offers() -> list[dict[str, Any]]:
        texts = stage.sandbox("messages", q="+1", limit=2 * CUSTOMERS)
        return [text for text in texts if text["to"] in _PHONES]

    stage.call("POST", f"{path}/start")
    stage.until(offers)
    stage.console.print("Asking for a login code while the campaign is going out")
    asked_at = time.time()
    stage.notify(waiting, "login_code", code="902214")
    stage.follow("Campaign", CUSTOMERS, lambda: stage.call("GET", path)["counts"]["sent"])

    code_at, texts = stage.sandbox("messages", to=_CODE_PHONE)[0]["at"], offers()
    phones = len({text["to"] for text in texts})
    overtaken = sum(text["at"] > code_at for text in texts)
    yield f"A campaign to {CUSTOMERS:,} customers", f"{len(texts):,} SMS, on {phones:,} phones"
    yield (
        "A login code in mid campaign",
        f"after {(code_at - asked_at) * 1000:.0f} ms, ahead of {overtaken:,} campaign SMS",
    )
