"""A template's optional parts, from the API to what each provider takes."""

from tests.harness.api import outcomes

PARTS = {
    "push": {
        "title": "Lineups",
        "body": "Match {{ match }}",
        "url": "https://example.com/{{ match }}",
        "collapseKey": "match-{{ match }}",
        "fcm": {"android": {"notification": {"channel_id": "match-{{ match }}"}}},
    },
    "email": {"subject": "Hi", "text": "Hi", "from": '"Café, Ltd" <a@shop.example.com>'},
    "sms": {"body": "Hi", "options": {"twilio": {"RiskCheck": "disable"}}},
}


def test_each_provider_gets_its_parts_rendered(api, workers, sandbox):
    type = api.define(PARTS, templates={"en": PARTS})
    sent = workers.finish(api, api.notify(api.user(), type, {"match": 7}))

    assert {status for _, status, _ in outcomes(sent)} == {"sent"}
    [push], [mail], [text] = (sandbox.messages(provider=p) for p in ("fcm", "smtp", "twilio"))
    message = push["payload"]["message"]
    shown = {"tag": "match-7", "sound": "default", "channel_id": "match-7"}
    assert message["android"]["notification"] == shown
    assert message["webpush"]["fcm_options"] == {"link": "https://example.com/7"}
    assert mail["sender"] == "Café, Ltd <a@shop.example.com>"
    assert text["payload"]["RiskCheck"] == "disable"
