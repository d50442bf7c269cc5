import pytest

from notifier.models import DeliveryEvent
from tests.harness.api import outcomes

AWKWARD = "O'Hara & Sons <XI>"


def test_text_stays_literal_and_is_escaped_once_in_html(api, workers, sandbox):
    parts = {
        "push": {"title": "{{ x }}", "body": "{{ x }}", "data": {"x": "{{ x }}"}},
        "email": {"subject": "{{ x }}", "text": "{{ x }}", "html": "<b>{{ x }}</b>"},
        "sms": {"body": "{{ x }}"},
    }
    user = api.user()
    workers.finish(
        api, api.notify(user, api.define(parts, templates={"en": parts}), {"x": AWKWARD})
    )

    [push], [mail], [text] = (sandbox.messages(user[name]) for name in ("token", "email", "phone"))
    assert {
        push["title"],
        push["body"],
        push["data"]["x"],
        mail["subject"],
        mail["body"],
        text["body"],
    } == {AWKWARD}
    assert mail["html"] == "<b>O&#39;Hara &amp; Sons &lt;XI&gt;</b>"


def test_a_line_break_in_a_subject_adds_no_header(api, workers, sandbox):
    data = {"orderId": "1\r\nBcc: x@example.com"}
    workers.finish(api, api.notify(api.user(), "order_shipped", data, channels=["email"]))

    [mail] = sandbox.messages()
    assert mail["subject"] == "Order 1 Bcc: x@example.com has shipped"
    assert "Bcc" not in mail["headers"]


def test_a_missing_attribute_takes_its_default_or_fails_by_name(api, workers, sandbox):
    user = api.user()
    lenient = api.notify(user, api.define(body="Hi {{ user.first_name | default('there') }}"))
    strict = api.notify(user, api.define(body="Hi {{ user.first_name }}"))

    assert outcomes(workers.finish(api, lenient)) == [("push", "sent", None)]
    assert outcomes(workers.finish(api, strict)) == [("push", "failed", "template_error")]
    assert [message["body"] for message in sandbox.messages()] == ["Hi there"]
    assert "user.first_name" in DeliveryEvent.objects.get().detail


@pytest.mark.parametrize(
    ("locale", "expected"),
    [("pt-BR", "pt"), ("pt_BR", "pt"), ("en-CA", "en"), ("sw", "en"), (None, "en")],
)
def test_the_nearest_locale_is_used(api, workers, sandbox, locale, expected):
    type = api.define(["sms"], templates={tag: {"sms": {"body": tag}} for tag in ("en", "pt")})
    workers.finish(api, api.notify(api.user(locale=locale), type))

    assert [message["body"] for message in sandbox.messages()] == [expected]


@pytest.mark.parametrize(
    ("push", "field", "words"),
    [
        ({"body": "fine\n{% if %}"}, "body", "Line 2"),
        ({"data": {"n": 1}}, "data.n", "string"),
        ({"data": {"n": ["a"]}}, "data.n", "string"),
        ({"data": {"from": "x"}}, "data.from", "reserve"),
    ],
)
def test_a_bad_template_is_refused_with_its_place(api, push, field, words):
    templates = {"en": {"push": {"title": "t", "body": "b"} | push}}
    type = {"priority": "bulk", "channels": ["push"], "templates": templates}
    problem = api.request("PUT", "/types/bad", type).json()

    assert (problem["status"], problem["field"]) == (422, f"templates.en.push.{field}")
    assert words in problem["detail"]


def test_a_runaway_template_is_refused(api):
    type = api.define(
        body="{% for a in range(n | int) %}{% for b in range(n | int) %}{% endfor %}{% endfor %}x"
    )
    body = {"userId": api.user()["userId"], "type": type, "idempotencyKey": "k"}
    body["data"] = {"n": 9999}

    assert "takes over" in api.request("POST", "/notifications", body).json()["detail"]


def test_only_changed_wording_makes_a_version_and_it_reaches_what_is_queued(api, workers, sandbox):
    path = f"/types/{api.define(body='Helo')}"
    type = api.get(path)
    queued = api.notify(api.user(), type["key"])
    assert api.call("PUT", path, type) == type

    type["templates"]["en"]["push"]["body"] = "Hello"
    assert api.call("PUT", path, type)["version"] == 2
    workers.finish(api, queued)
    assert [message["body"] for message in sandbox.messages()] == ["Hello"]
