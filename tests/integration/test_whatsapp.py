"""WhatsApp, by Meta's Cloud API and by Twilio."""

import hmac
import json
import tomllib
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from notifier.models import Account, HashedPreference, NotificationType, Recipient
from notifier.notifications import person_export
from notifier.runtime import pools
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign
from tests.harness.providers import serving_site, use_providers
from tests.harness.staff import form_data, staff_client, text_of

PHONE, WITHOUT = "+5511987654321", "+919876540404"
CONTENT_SID = "HX" + "0" * 32
SENT, SKIPPED = [("whatsapp", "sent", None)], [("whatsapp", "skipped", "opted_out")]


def define(api, template="login", channels=("whatsapp",), **policy):
    parts = {"template": template, "parameters": ["{{ code }}"], "button": "{{ code }}"}
    both = {"whatsapp": parts, "sms": {"body": "{{ code }}"}}
    return api.define(channels, templates={"en": both, "pt-BR": both}, **policy)


@pytest.fixture
def send(api, workers):
    def send(user, type, **more):
        return outcomes(workers.finish(api, api.notify(user, type, {"code": "123456"}, **more)))

    return send


@pytest.fixture
def receipts(sandbox, site_port):
    with serving_site(site_port):
        for name in ("whatsapp", "twilio"):
            sandbox.switch(name, receipts="early")
        yield


@pytest.fixture(params=["meta", "twilio"])
def template(request, sandbox):
    """Sets up one of the two providers, and returns the name of a template that it has."""
    if request.param == "meta":
        return "login"
    twilio = tomllib.loads(sandbox.providers_file.read_text())["sms-main"]
    use_providers(sandbox, {"whatsapp": None, "chat": twilio | {"channel": "whatsapp"}})
    return CONTENT_SID


def meta_calls(sandbox, value, *, secret=None):
    body = json.dumps({"entry": [{"changes": [{"value": value}]}]}).encode()
    key = secret or sandbox.credentials.whatsapp("app_secret")
    headers = {"X-Hub-Signature-256": f"sha256={hmac.digest(key.encode(), body, 'sha256').hex()}"}
    return Client().post("/webhooks/whatsapp", body, "application/json", headers=headers)


def choose_in_app(sandbox, value, minutes):
    at = int((timezone.now() + timedelta(minutes=minutes)).timestamp())
    choice = {"wa_id": PHONE[1:], "category": "marketing_messages", "value": value}
    meta_calls(sandbox, {"user_preferences": [choice | {"timestamp": at}]})


def fail_last_message(sandbox, code):
    reference = sandbox.messages()[-1]["payload"]["biz_opaque_callback_data"]
    status = {"status": "failed", "biz_opaque_callback_data": reference, "errors": [{"code": code}]}
    for _ in range(2):
        assert meta_calls(sandbox, {"statuses": [status]}).status_code == 200


def test_a_code_goes_in_the_persons_language_with_its_button(api, sandbox, send):
    assert send(api.user(phone=PHONE, locale="pt-BR"), define(api, mandatory=True)) == SENT

    code = [{"type": "text", "text": "123456"}]
    assert sandbox.messages()[0]["payload"]["template"] == {
        "name": "login",
        "language": {"code": "pt_BR"},
        "components": [
            {"type": "body", "parameters": code},
            {"type": "button", "sub_type": "url", "index": 0, "parameters": code},
        ],
    }


@pytest.mark.parametrize("by_fallback", [True, False], ids=["fallback", "first"])
@pytest.mark.parametrize("at_sign_up", [True, False], ids=["to", "own number"])
def test_a_number_without_whatsapp_gets_a_text_at_once(
    api, sandbox, receipts, template, send, by_fallback, at_sign_up
):
    policy = {"channels": ["whatsapp", "sms"], "channelMode": "first"}
    if by_fallback:
        policy = {"fallback": {"channel": "sms", "afterSeconds": 3000}}
    type = define(api, template, priority="critical", mandatory=True, **policy)

    def to(number):
        if at_sign_up:
            return send(api.user(), type, to={"phone": number})
        return send(api.user(phone=number), type)

    assert to(PHONE) == [("whatsapp", "delivered", None)]
    assert to(WITHOUT) == [("sms", "delivered", None), ("whatsapp", "failed", "not_on_channel")]
    got = [(m["channel"], m["to"], m.get("parameters")) for m in sandbox.messages()]
    assert got == [("whatsapp", PHONE, ["123456"]), ("sms", WITHOUT, None)]


def test_a_send_with_to_falls_back_only_to_an_address_that_it_gave(api, sandbox, send):
    user, dead = api.user(), {"phone": "+15005550009"}

    assert send(user, "login_code", to=dead) == [("sms", "failed", "dead_address")]
    type = api.define(["sms"], fallback={"channel": "email", "afterSeconds": 60})
    send(user, type, to=dead | {"email": "given@example.com"}, channels=["sms"])
    assert [message["to"] for message in sandbox.messages()] == ["given@example.com"]


def test_anything_but_a_mandatory_type_needs_an_opt_in_that_names_whatsapp(api, send, monkeypatch):
    user, type = api.user(), define(api)
    api.prefer(user, "*", "*", True)
    assert send(user, type) == SKIPPED
    with monkeypatch.context() as without_early_skips:
        without_early_skips.setattr("notifier.people.choices.wants", lambda *_: True)
        assert send(user, type) == SKIPPED

    api.prefer(user, "*", "whatsapp", True)
    assert [send(user, type), send(user, define(api, defaultEnabled=False))] == [SENT, SKIPPED]


def test_a_campaign_goes_to_those_who_opted_in(api, workers, sandbox):
    keen, other = api.user(attributes={"name": "Ana\nMaria"}), api.user()
    api.prefer(keen, "marketing", "whatsapp", True)
    parts = {"template": "sale", "language": "en_US", "parameters": ["{{ user.name }}"]}
    ids = [keen["userId"], other["userId"]]
    campaign = Campaign(api, ids, "whatsapp", templates={"en": {"whatsapp": parts}})

    assert campaign.do("preview")["estimate"]["reachable"] == 1
    page = staff_client("Marketing").get(f"/admin/campaigns/campaign/{campaign.id}/change/")
    assert "sale en_US {{1}} Ana Maria" in text_of(page)
    assert campaign.start().reaches("finished", workers)["reasons"] == {"opted_out": 1}
    assert [(m["to"], m["body"]) for m in sandbox.messages()] == [
        (keen["phone"], "sale: Ana Maria")
    ]


def test_an_empty_parameter_is_refused_before_it_is_accepted(api, sandbox):
    body = {"userId": api.user()["userId"], "type": define(api), "idempotencyKey": "1"}
    answer = api.request("POST", "/notifications", body | {"data": {"code": " "}})

    assert (answer.status_code, "number 1 is empty" in answer.json()["detail"]) == (422, True)


def test_the_editor_takes_one_parameter_a_line(api, sandbox):
    key, staff = define(api), staff_client()
    url = f"/admin/notifier/notificationtype/{NotificationType.objects.get(key=key).pk}/change/"
    typed = {"templates-0-whatsapp-parameters": "{{ code }}\r\n\r\n10 minutes"}

    assert staff.post(url, form_data(staff.get(url)) | typed).status_code == 302
    stored = api.get(f"/types/{key}")["templates"]["en"]["whatsapp"]
    assert stored["parameters"] == ["{{ code }}", "10 minutes"]


def test_the_editor_gives_a_type_its_first_whatsapp_template(api, sandbox, send):
    key, staff = api.define(["sms"], mandatory=True), staff_client()
    url = f"/admin/notifier/notificationtype/{NotificationType.objects.get(key=key).pk}/change/"
    typed = {"channels": [5], "templates-0-whatsapp-template": "login"}
    typed |= {f"templates-0-whatsapp-{part}": "{{ code }}" for part in ("parameters", "button")}

    assert staff.post(url, form_data(staff.get(url)) | typed).status_code == 302
    assert send(api.user(), key) == SENT
    assert sandbox.messages()[0]["button"] == "123456"


@pytest.mark.parametrize(("standin", "left"), [("whatsapp", "sms"), ("twilio", "whatsapp")])
def test_a_stop_on_one_channel_leaves_the_other(api, sandbox, receipts, send, standin, left):
    user, type = api.user(phone=PHONE), define(api, channels=["whatsapp", "sms"], mandatory=True)
    use_providers(sandbox, {"sms-backup": None})
    # An older Brazilian account's WhatsApp id lacks the 9.
    number = "+551187654321" if standin == "whatsapp" else PHONE
    assert sandbox.reply(number, "Sair", standin) == 200

    assert [channel for channel, _, reason in send(user, type) if not reason] == [left]


def test_stopping_marketing_in_whatsapp_holds_until_a_later_resume(api, sandbox, send):
    user, offer = api.user(phone=PHONE), define(api, priority="bulk")
    api.prefer(user, "*", "whatsapp", True)

    choose_in_app(sandbox, "stop", 0)
    choose_in_app(sandbox, "resume", -5)
    assert [send(user, offer), send(user, define(api))] == [SKIPPED, SENT]
    choose_in_app(sandbox, "resume", 1)
    assert send(user, offer) == SENT


def test_a_resume_counts_at_once_and_both_events_are_in_the_history(api, sandbox, receipts, send):
    user, offer = api.user(phone=PHONE), define(api, priority="bulk")
    never_asked = api.user(phone=PHONE)
    api.prefer(user, "marketing", "whatsapp", True)
    for value in ("stop", "resume"):
        assert sandbox.reply(PHONE, "", "whatsapp", marketing=value) == 200

    assert [send(user, offer)[0][2], send(never_asked, offer)[0][2]] == [None, "opted_out"]
    person = Recipient.objects.get(user_id=user["userId"])
    changes = person_export.export(person)["preferenceChanges"]
    assert [change["enabled"] for change in changes] == [True, False, True]
    page = staff_client("Support").get(f"/admin/notifier/recipient/{person.pk}/change/")
    assert "Off: marketing by WhatsApp" in text_of(page)
    assert "the account whatsapp, for their address" in text_of(page)


def test_stops_and_resumes_count_by_their_own_times_however_late_they_come(api, sandbox, send):
    user, offer = api.user(phone=PHONE), define(api, priority="bulk")
    api.prefer(user, "*", "whatsapp", True)

    def after(*events):
        for value, minutes_ago in events:
            choose_in_app(sandbox, value, -minutes_ago)
        return send(user, offer)

    assert after(("stop", 9), ("resume", 8)) == SENT
    assert after(("stop", 7), ("stop", 5), ("resume", 6)) == SKIPPED


@pytest.mark.parametrize("cause", ["unsubscribe", "stop", "complaint", "dead_address"])
def test_an_operators_suppression_of_a_number_covers_both_its_channels(api, send, cause):
    user, offer = api.user(phone=PHONE), define(api, channels=["whatsapp", "sms"], priority="bulk")
    api.prefer(user, "*", "whatsapp", True)
    entry = {"address": PHONE, "cause": cause}
    assert [api.request("POST", "/suppressions", entry).status_code for _ in "12"] == [201, 200]
    assert [status for _, status, _ in send(user, offer)] == ["skipped"] * 2

    api.call("DELETE", f"/suppressions?address=%2B{PHONE[1:]}&cause={cause}")
    assert [status for _, status, _ in send(user, offer)] == ["sent"] * 2
    rows = f"phone,cause\n{PHONE},{cause}\n"
    report = api.call("POST", "/suppressions/import", raw=rows, content_type="text/csv")
    assert (report["created"], report["duplicates"]) == (1, 0)
    assert [status for _, status, _ in send(user, offer)] == ["skipped"] * 2


@pytest.mark.parametrize(
    ("code", "status", "reason", "trace"),
    [
        (131049, "failed", "undelivered", None),
        (131050, "failed", "opted_out", "opt-out"),
        (132015, "failed", "template_error", "dead letter"),
        (131016, "pending", "declined", None),
        (130429, "pending", "throttled", None),
        (131042, "pending", "misconfigured", "fault"),
    ],
)
def test_a_failed_status_is_sorted_by_its_code(api, workers, sandbox, code, status, reason, trace):
    id = api.notify(api.user(), define(api, mandatory=True), {"code": "1"})
    workers.finish(api, id)
    fail_last_message(sandbox, code)

    traces = {
        "opt-out": HashedPreference.objects.count(),
        "dead letter": len(api.get("/dead-letters")),
        "fault": Account.objects.exclude(fault="").count(),
    }
    assert outcomes(api.notification(id)) == [("whatsapp", status, reason)]
    assert traces == {name: int(name == trace) for name in traces}


def test_a_missing_template_is_a_dead_letter_and_stops_no_other(api, send):
    user, missing = api.user(), define(api, "missing_one", mandatory=True)

    assert [send(user, missing) for _ in range(4)] == [
        [("whatsapp", "failed", "template_error")]
    ] * 4
    assert (len(api.get("/dead-letters")), send(user, define(api, mandatory=True))) == (4, SENT)


def test_only_meta_can_subscribe_or_report(api, sandbox):
    def subscribe(token):
        query = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>42</b>"}
        answer = Client().get("/webhooks/whatsapp", query)
        return answer.status_code, answer["Content-Type"], answer.text

    stop = {"messages": [{"from": PHONE[1:], "id": "1", "text": {"body": "STOP"}}]}
    token = sandbox.credentials.whatsapp("verify_token")
    assert subscribe(token) == (200, "text/plain", "<b>42</b>")
    assert [subscribe(wrong)[0] for wrong in ("", "é", token[:-1])] == [403] * 3
    assert meta_calls(sandbox, stop, secret="another").status_code == 403
    assert meta_calls(sandbox, {"statuses": [7]}).status_code == 400
    assert api.get("/changes")["changes"] == []


def test_without_an_account_it_has_no_pools_and_falls_back_at_once(api, workers, sandbox):
    assert "critical.whatsapp" in pools.needed()
    use_providers(sandbox, {"whatsapp": None})
    fallback = {"channel": "sms", "afterSeconds": 3000}
    type = define(api, priority="critical", mandatory=True, fallback=fallback)
    id = api.notify(api.user(), type, {"code": "1"})

    assert not any("whatsapp" in pool for pool in pools.needed())
    workers.step(pools.needed())
    assert outcomes(api.notification(id)) == [
        ("sms", "sent", None),
        ("whatsapp", "failed", "no_provider"),
    ]
