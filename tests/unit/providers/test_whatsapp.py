import pytest

from notifier.providers.whatsapp import number_of

PARTS = {"template": "login", "language": "en", "parameters": ("1",), "button": "1"}


@pytest.mark.parametrize(
    ("status", "error", "result", "local"),
    [
        (400, {"code": 130429}, "throttled", False),
        (400, {"code": 131056}, "throttled", True),
        (500, {"code": 131016}, "retry", False),
        (401, {"code": 190}, "misconfigured", False),
        (403, {"code": 250}, "misconfigured", False),
        (400, {"code": 131048}, "misconfigured", False),
        (400, {"code": 100, "error_subcode": 33}, "misconfigured", False),
        (400, {"code": 100}, "rejected", False),
        (400, {"code": 131026}, "not_on_channel", False),
        (400, {"code": 131050}, "unsubscribed", False),
        (403, {"code": 131047}, "rejected", False),
        (404, {"code": 132001}, "bad_template", False),
    ],
)
def test_an_error_is_sorted_by_its_code(adapter, send, server, status, error, result, local):
    server.answer(status, {"error": error})
    outcome = send(adapter("whatsapp", base_url=server.url), parts=PARTS)

    assert (outcome.result, outcome.local) == (result, local)


@pytest.mark.parametrize(
    ("parts", "variables"),
    [
        (PARTS, '{"1": "1"}'),
        (PARTS | {"button": "order/7"}, '{"1": "1", "2": "order/7"}'),
        ({"template": "login"}, None),
    ],
)
def test_twilio_gets_a_content_sid_and_no_body(adapter, send, server, parts, variables):
    send(adapter("sms-main", channel="whatsapp", base_url=server.url), parts=parts)

    form = server.calls[0].form
    assert (form["To"], form["From"]) == ("whatsapp:+12025550143", "whatsapp:+12025550100")
    assert (form["ContentSid"], form.get("ContentVariables"), form.get("Body")) == (
        "login",
        variables,
        None,
    )


def test_only_a_brazilian_mobile_gains_a_nine():
    ids = ["551187654321", "5511987654321", "551132654321", "919876543210"]

    assert list(map(number_of, ids)) == [
        *["+5511987654321", "+5511987654321"],
        *["+551132654321", "+919876543210"],
    ]
