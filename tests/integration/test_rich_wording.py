"""Templates from their saving to the provider: the newer parts, formats, and previews."""

from collections import Counter

import pytest

from notifier.models import NotificationType, Recipient, Template
from notifier.templating import template_versions
from notifier.templating.engine import sandbox as engine
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign
from tests.harness.staff import form_data, staff_client, text_of

PUSH = {
    "title": "Order {{ id }}",
    "body": "Shipped",
    "data": {"note": " two\nlines "},
    "image": "https://shop.example/{{ id }}.png",
    "url": "https://shop.example/orders/{{ id }}",
    "sound": "",
    "badge": "{{ unread }}",
    "collapseKey": "order-{{ id }}",
    "silent": False,
    "fcm": {"android": {"notification": {"channel_id": "o{{ id }}", "sticky": True}}},
    "apns": {"aps": {"alert": {"loc-args": ["{{ id }}", 2]}}},
}
EMAIL = {
    "subject": "Order {{ id }}",
    "html": '<h1>Thanks</h1>\r\n<p>See <a href="https://shop.example/{{ id }}">it</a>.</p>',
    "from": "{{ shop }} <orders@shop.example>",
    "replyTo": "{{ user.email }}",
}
SMS = {"body": "It’s {{ id }}", "options": {"vonage": {"content-id": "c{{ id }}"}}}
RICH = {"en": {"push": PUSH, "email": EMAIL, "sms": SMS}}
DATA = {"id": 7, "unread": 3, "shop": "Tea, <a@b.example> & Co"}


def preview(api, key, **body):
    answer = api.call("POST", f"/types/{key}/preview", body)
    return {preview["channel"]: preview for preview in answer["previews"]}


def refusal(api, templates, key="bad"):
    channels = list(templates["en"])
    type = {"priority": "transactional", "channels": channels, "templates": templates}
    problem = api.request("PUT", f"/types/{key}", type).json()
    assert problem["status"] == 422
    return problem["field"], problem["detail"]


def store_unchecked(key, parts):
    Template.objects.filter(template_version__type__key=key).update(parts=parts)
    template_versions._compiled.cache_clear()


def test_every_part_is_rendered_in_a_preview(api):
    user = api.user()
    shown = preview(api, api.define(templates=RICH), userId=user["userId"], data=DATA)

    assert shown["push"]["content"] == {
        "title": "Order 7",
        "body": "Shipped",
        "data": {"note": " two\nlines "},
        "image": "https://shop.example/7.png",
        "url": "https://shop.example/orders/7",
        "sound": "",
        "badge": 3,
        "collapseKey": "order-7",
        "fcm": {"android": {"notification": {"channel_id": "o7", "sticky": True}}},
        "apns": {"aps": {"alert": {"loc-args": ["7", 2]}}},
    }
    mail = shown["email"]["content"]
    assert mail["text"] == "Thanks\n\nSee it (https://shop.example/7)."
    assert mail["from"] == '"Tea, <a@b.example> & Co" <orders@shop.example>'
    assert mail["replyTo"] == user["email"]
    assert shown["sms"]["content"]["options"] == {"vonage": {"content-id": "c7"}}
    assert shown["sms"]["forcingUnicode"] == ["’ (U+2019 right single quotation mark)"]


def test_a_preview_refuses_the_data_that_a_send_would_and_shows_a_persons_own_fault(api):
    problem = api.request("POST", "/types/weekly_digest/preview", {}).json()
    assert (problem["code"], problem["field"]) == ("missing_variable", "data.items")
    assert api.request("POST", "/types/nothing/preview", {}).status_code == 404

    shown = preview(api, api.define(body="{{ user.nick }}"), userId=api.user()["userId"])["push"]
    assert shown["content"] is None
    assert "user.nick" in shown["error"]


def test_types_are_listed_by_key(api):
    listed = {type["key"]: type for type in api.get("/types")}

    assert list(listed) == list(
        NotificationType.objects.order_by("key").values_list("key", flat=True)
    )
    assert listed["login_code"].items() >= {"channels": ["sms"], "mandatory": True}.items()


@pytest.mark.parametrize(
    ("channel", "parts", "field"),
    [
        ("push", {"title": "t"}, "push.body"),
        ("push", {"title": "t", "body": "", "silent": False}, "push.body"),
        ("push", {"silent": True, "badge": -1}, "push.badge"),
        ("push", {"silent": True, "badge": "many"}, "push.badge"),
        ("push", {"silent": True, "fcm": []}, "push.fcm"),
        ("push", {"silent": True, "fcm": {"a": {"b": "{{ x | uper }}"}}}, "push.fcm.a.b"),
        ("push", {"title": "t", "body": "b", "apns": {"a": "x" * 4000}}, "push"),
        ("email", {"subject": "s"}, "email.text"),
        ("email", {"subject": "s", "text": "t", "from": "a@b.com, c@d.com"}, "email.from"),
        ("email", {"subject": "s", "text": "{{ x }}", "replyTo": "nobody"}, "email.replyTo"),
        ("sms", {"body": "b", "options": {"vonage": "x"}}, "sms.options.vonage"),
        ("sms", {"body": "{{ 1" + "+1" * 4900 + " }}"}, "sms.body"),
        ("sms", {"body": "{{ [[1] * 10**5] * 10**5 }}"}, "sms.body"),
    ],
)
def test_a_part_that_cannot_be_sent_is_refused_when_saved(api, channel, parts, field):
    assert refusal(api, {"en": {channel: parts}})[0] == f"templates.en.{field}"


def test_a_slip_in_any_locale_is_refused(api):
    templates = {"en": {"sms": {"body": "ok"}}, "de": {"sms": {"body": "a\n{{ x | uper }}"}}}

    field, detail = refusal(api, templates)
    assert field == "templates.de.sms.body"
    assert "Line 2" in detail


def test_a_silent_push_needs_no_words(api):
    key = api.define(templates={"en": {"push": {"silent": True, "data": {"sync": "1"}}}})

    assert preview(api, key)["push"]["content"]["silent"] is True


def test_a_persons_own_fields_yield_to_attributes(api, workers, sandbox):
    body = "{{ user.id }} {{ user.email }} {{ user.phone }} {{ user.locale }} {{ user.timezone }}"
    user = api.user(locale="de", timezone="Asia/Tokyo", attributes={"locale": "own"})
    workers.finish(api, api.notify(user, api.define(body=body)))

    [push] = sandbox.messages()
    assert push["body"] == f"{user['userId']} {user['email']} {user['phone']} own Asia/Tokyo"


def test_people_in_different_zones_do_not_share_a_time(api, workers, sandbox):
    users = [api.user(locale="en-GB", timezone=zone) for zone in ("Asia/Tokyo", "UTC", "UTC")]
    Campaign(api, [user["userId"] for user in users], body="{{ 0 | time }}").start()
    workers.run_until(lambda: len(sandbox.messages()) == 3)

    times = [sandbox.messages(user["token"])[0]["body"] for user in users]
    assert times == ["09:00", "00:00", "00:00"]


@pytest.mark.parametrize(
    ("data", "amount"),
    [
        ({"amount": 1499.5, "currency": "INR"}, "₹1,499.50"),
        ({"amount": 1499.5}, "1,499.50"),
        ({"amount": "$5", "currency": "USD"}, "$5"),
    ],
)
def test_the_built_in_charge_notice_writes_money(api, data, amount):
    shown = preview(api, "payment_charged", data=data | {"reference": "r"})

    assert shown["email"]["content"]["subject"] == f"Your payment of {amount}"


@pytest.mark.parametrize("source", ["{% if %}", "{{ [[1] * 10**5] * 10**5 }}"])
def test_a_bad_stored_template_fails_only_its_own_messages(api, workers, sandbox, source):
    user, bad, good = api.user(), api.define(), api.define()
    ids = [api.notify(user, key) for key in (good, bad, good)]
    store_unchecked(bad, {"title": "t", "body": source})
    staff, type = staff_client(), NotificationType.objects.get(key=bad)

    ends = [outcomes(workers.finish(api, notification))[0][1:] for notification in ids]
    assert ends == [("sent", None), ("failed", "template_error"), ("sent", None)]
    assert api.get(f"/users/{user['userId']}")["preferences"]
    person = Recipient.objects.get().pk
    pages = [
        f"notificationtype/{type.pk}",
        f"templateversion/{type.template_version_id}",
        f"recipient/{person}",
    ]
    assert [staff.get(f"/admin/notifier/{page}/change/").status_code for page in pages] == [200] * 3


def test_old_wording_that_would_now_be_refused_stops_no_other_change(api):
    key = api.define(["sms"], templates={"en": {"sms": {"body": "ok"}}})
    store_unchecked(key, {"body": "{% if never is defined %}{{ 1 | uper }}{% endif %}ok"})

    assert api.call("PUT", f"/types/{key}", api.get(f"/types/{key}") | {"maxAttempts": 2})


def test_the_editor_keeps_every_part_and_reads_what_is_typed(api):
    key, staff = api.define(templates=RICH), staff_client("On-call")
    page = f"/admin/notifier/notificationtype/{NotificationType.objects.get(key=key).pk}/change/"
    before, form = api.get(f"/types/{key}"), form_data(staff.get(page))
    assert staff.post(page, form).status_code == 302
    assert api.get(f"/types/{key}") == before

    assert "as JSON" in text_of(staff.post(page, form | {"templates-0-push-fcm": "{"}))
    typed = {
        "push-badge": "2",
        "push-silent": "yes",
        "push-sound": "",
        "sms-options": "vonage.b.c = d",
    }
    staff.post(page, form | {f"templates-0-{name}": text for name, text in typed.items()})
    after = api.get(f"/types/{key}")["templates"]["en"]
    expected = PUSH | {"badge": 2, "silent": True}
    assert after["push"] == {name: part for name, part in expected.items() if name != "sound"}
    assert after["sms"]["options"] == {"vonage": {"b.c": "d"}}


def test_only_editors_preview_their_own_text_and_a_runaway_is_refused():
    def post(group, body):
        return staff_client(group).post("/admin/preview/", {"block": "b", "b-sms-body": body})

    assert post("Support", "Hi").status_code == 403
    assert "U+2019" in post("Marketing", "It’s").json()["sms"]
    assert "list of over" in post("On-call", "{{ [[1] * 10**5] * 10**5 }}").json()["sms"]


def test_the_parts_that_people_share_are_rendered_once(api, workers, sandbox, monkeypatch):
    users = [api.user(attributes={"name": name})["userId"] for name in ("Ann", "Bo", "Cy")]
    parts = {"title": "Hi {{ user.name }}", "body": "{{ 'Again' if is_resend else 'Sale' }}"}
    Campaign(api, users, templates={"en": {"push": parts}}).start()
    rendered, run = [], engine.run
    monkeypatch.setattr(engine, "run", lambda *args: rendered.append(args[2]) or run(*args))
    workers.run_until(lambda: len(sandbox.messages()) == 3)

    assert Counter(rendered) == {"title": 3, "body": 1}
    texts = sorted((push["title"], push["body"]) for push in sandbox.messages())
    assert texts == [("Hi Ann", "Sale"), ("Hi Bo", "Sale"), ("Hi Cy", "Sale")]
