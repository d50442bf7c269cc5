import base64
import hashlib
from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from django.utils import timezone

from notifier.models import DeadLetter, DeliveryEvent, ProviderMessage, Suppression
from tests.harness.api import outcomes
from tests.harness.providers import serving_site, twilio_calls, use_providers
from tests.harness.receiver import running_receiver

CHARGE = {"amount": "$5", "reference": "R1"}


@pytest.fixture
def site(site_port):
    with serving_site(site_port):
        yield


@pytest.fixture
def text(api, workers, sandbox):
    """Sends a text, and returns the finished notification."""
    sandbox.switch("vonage", receipts="none")

    def text(user, **policy):
        return workers.finish(api, api.notify(user, api.define(["sms"], **policy)))

    return text


@pytest.fixture
def report(api, sandbox):
    """Has Twilio report on the last text, and returns the deliveries as they are then."""

    def report(notification, status, code=None):
        form = {"MessageSid": sandbox.messages()[-1]["id"], "MessageStatus": status}
        response = twilio_calls(sandbox, form | ({"ErrorCode": code} if code else {}))
        assert response.status_code == 200
        return outcomes(api.notification(notification["notificationId"]))

    return report


def test_receipts_out_of_order_end_delivered_and_count_once(api, text, report):
    sent = text(api.user())
    states = [report(sent, status) for status in ("delivered", "sent", "delivered", "failed")]

    assert states == [[("sms", "delivered", None)]] * 4
    assert DeliveryEvent.objects.filter(detail="delivered").count() == 1


def test_an_altered_receipt_is_refused(api, text, sandbox):
    sent = text(api.user())
    form = {"MessageSid": sandbox.messages()[0]["id"], "MessageStatus": "sent"}

    assert twilio_calls(sandbox, form, altered={"MessageStatus": "failed"}).status_code == 403
    assert api.notification(sent["notificationId"])["status"] == "sent"


@pytest.mark.parametrize("account", ["sms-main", "sms-backup", "mail", "android"])
def test_an_unsigned_receipt_is_refused(sandbox, account):
    assert Client().post(f"/webhooks/{account}", {"status": "delivered"}).status_code == 403


@pytest.mark.parametrize("query", ["", "?d=" + "7" * 36, "?d=%00"])
def test_a_receipt_about_nothing_of_ours_is_acknowledged(sandbox, query):
    form = {"MessageSid": "SM\0", "MessageStatus": "delivered"}

    assert twilio_calls(sandbox, form, query).status_code == 200
    assert not DeliveryEvent.objects.exists()


@pytest.mark.parametrize(("provider", "changes"), [("twilio", {}), ("vonage", {"sms-main": None})])
def test_a_receipt_before_the_answer_needs_no_resend_and_no_fallback(
    api, workers, sandbox, site, provider, changes
):
    use_providers(sandbox, changes)
    sandbox.switch(provider, receipts="early", fault="take_and_drop")
    ended = workers.finish(api, api.notify(api.user(), "login_code", {"code": "1" * 200}))

    [message] = sandbox.messages()
    assert outcomes(ended) == [("sms", "delivered", None)]
    assert ended["deliveries"][0]["providerMessageId"] == message["id"]


def test_our_own_id_settles_a_held_charge_whose_answer_was_lost(api, workers, sandbox):
    sandbox.switch("twilio", fault="take_and_drop")
    charge = api.notify(api.user(email=None), "payment_charged", CHARGE)
    assert workers.finish(api, charge)["status"] == "unknown"

    query = f"?d={DeadLetter.objects.get().key.reference(1)}"
    twilio_calls(sandbox, {"MessageSid": "SM1", "MessageStatus": "sent"}, query)

    assert api.notification(charge)["status"] == "sent"
    assert (len(sandbox.messages()), DeadLetter.objects.count()) == (1, 0)


def test_a_receipt_calls_off_a_copy_that_is_waiting(api, workers, sandbox):
    sandbox.switch("twilio", fault="take_and_drop")
    notification_id = api.notify(api.user(), api.define(["sms"], retrySeconds=600))
    workers.run_until(DeliveryEvent.objects.exists)

    query = f"?d={DeliveryEvent.objects.get().key.reference(1)}"
    twilio_calls(sandbox, {"MessageSid": "SM1", "MessageStatus": "delivered"}, query)

    assert api.notification(notification_id)["final"]
    assert len(sandbox.messages()) == 1


@pytest.mark.parametrize(
    ("parts", "statuses"),
    [
        ("a:delivered a:delivered b:accepted b:delivered", "sent sent sent delivered"),
        ("a:delivered b:failed a:delivered", "sent failed failed"),
    ],
)
def test_a_long_text_has_arrived_when_every_part_has(api, text, sandbox, parts, statuses):
    use_providers(sandbox, {"sms-main": None})
    sent = text(api.user(), body="a" * 200)
    reference = ProviderMessage.objects.get().key.reference(1)
    seen = []
    for part, status in (each.split(":") for each in parts.split()):
        fields = {"client-ref": f"{reference}-2", "messageId": part, "status": status}
        signed = "".join(f"&{name}={value}" for name, value in fields.items())
        signature = hashlib.md5((signed + sandbox.credentials.vonage_signature_secret).encode())
        Client().get("/webhooks/sms-backup", fields | {"sig": signature.hexdigest()})
        seen.append(api.notification(sent["notificationId"])["status"])

    assert seen == statuses.split()


@pytest.mark.parametrize("when", ["at once", "later"])
def test_21610_stops_marketing_on_every_sender_and_spares_email(
    api, workers, sandbox, text, report, site, when
):
    use_providers(sandbox, {"sms-backup": {"priorities": ["critical", "transactional", "bulk"]}})
    user = api.user()
    if when == "at once":
        # Twilio has the STOP, but its webhook never reached us.
        sandbox.reply(user["phone"], "STOP", account="elsewhere")
        first = outcomes(text(user, priority="bulk"))
    else:
        first = report(text(user, priority="bulk"), "failed", "21610")
    both = api.define(["sms", "email"], priority="bulk")

    assert first == [("sms", "failed", "suppressed")]
    assert outcomes(workers.finish(api, api.notify(user, both))) == [
        ("email", "sent", None),
        ("sms", "skipped", "suppressed"),
    ]
    assert (sandbox.stats("twilio")["calls"], sandbox.stats("vonage")["calls"]) == (1, 0)


def test_stop_holds_mandatory_texts_from_that_sender_only_until_start(api, sandbox, text, site):
    user = api.user()

    def carriers():
        sent = [text(user, mandatory=mandatory) for mandatory in (False, True)]
        return [notification["deliveries"][0]["provider"] for notification in sent]

    assert sandbox.reply(user["phone"], " Stop. ") == 200
    assert carriers() == [None, "sms-backup"]
    assert sandbox.reply(user["phone"], "STOP", "vonage") == 200
    assert carriers() == [None, None]
    sandbox.reply(user["phone"], "start", "vonage")
    assert carriers() == [None, "sms-backup"]
    sandbox.reply(user["phone"], "START")
    assert carriers() == ["sms-main", "sms-main"]


def test_a_number_is_dead_once_it_has_been_unknown_for_a_day(api, text, report):
    user = api.user()
    for _ in range(3):
        report(text(user), "undelivered", "30005")
    assert not Suppression.objects.exists()

    DeliveryEvent.objects.update(created_at=F("created_at") - timedelta(days=1))
    report(text(user), "undelivered", "30005")
    assert outcomes(text(user, mandatory=True)) == [("sms", "skipped", "suppressed")]


def test_a_delivery_clears_a_number_of_suspicion(api, text, report):
    user = api.user()
    for status, code in [("undelivered", "30005")] * 2 + [("delivered", None)]:
        report(text(user), status, code)
    DeliveryEvent.objects.update(created_at=F("created_at") - timedelta(days=1))
    report(text(user), "undelivered", "30005")

    assert not Suppression.objects.exists()


class Postmark:
    def __init__(self, api, workers, server):
        self._api, self._workers, self._server = api, workers, server
        self.user = api.user()
        answer = {"ErrorCode": 0, "Message": "OK", "MessageID": "m1", "To": self.user["email"]}
        server.answer(200, answer)

    def mail(self, **policy):
        self.latest = self._api.notify(self.user, self._api.define(["email"], **policy))
        return self._workers.finish(self._api, self.latest)["status"]

    def report(self, record, type=None, **more):
        event = {"RecordType": record, "Email": self.user["email"], "MessageID": "m1"}
        event |= {"Metadata": self._server.calls[-1].json["Metadata"]} | more
        headers = {"Authorization": f"Basic {base64.b64encode(b'user:password').decode()}"}
        event |= {"Type": type} if type else {}
        response = Client().post("/webhooks/esp", event, "application/json", headers=headers)
        assert response.status_code == 200
        return self.outcome()

    def outcome(self):
        return outcomes(self._api.notification(self.latest))[0][1:]

    def change_subscription(self, subscribed, hours_from_now, **more):
        at = (timezone.now() + timedelta(hours=hours_from_now)).isoformat()
        if subscribed:
            more |= {"MessageID": None, "Metadata": {}}
        change = {"SuppressSending": not subscribed, "MessageStream": "broadcast", "ChangedAt": at}
        change["SuppressionReason"] = None if subscribed else "ManualSuppression"
        return self.report("SubscriptionChange", **change | more)

    def refuse_as_inactive(self):
        words = f"Found inactive addresses: {self.user['email']}. Inactive recipients are ones"
        self._server.answer(422, {"ErrorCode": 406, "Message": words})


@pytest.fixture
def postmark(api, workers, sandbox):
    with running_receiver() as server:
        account = {
            "kind": "anymail",
            "esp": "postmark",
            "rate": 100,
            "sender": "hello@example.com",
            "base_url": server.url,
            "webhook_secret": "user:password",
            "settings.server_token": "token",
        }
        use_providers(sandbox, {"mail": None, "esp": account})
        yield Postmark(api, workers, server)


def test_a_bounce_after_delivered_counts_and_suppresses_the_mailbox(postmark):
    postmark.mail()

    assert postmark.report("Delivery") == ("delivered", None)
    assert postmark.report("Bounce", "HardBounce") == ("failed", "bounced")
    assert postmark.report("Delivery") == ("failed", "bounced")
    assert postmark.mail(mandatory=True) == "skipped"


def test_an_unsubscribe_stops_marketing_alone_and_leaves_its_mail_delivered(postmark):
    postmark.mail(priority="bulk")
    postmark.report("Delivery")

    assert postmark.change_subscription(False, 0) == ("delivered", None)
    assert (postmark.mail(), postmark.mail(priority="bulk")) == ("sent", "skipped")
    assert postmark.outcome() == ("skipped", "opted_out")


def test_an_unsubscribe_from_a_type_outside_marketing_stops_its_category_too(postmark):
    postmark.mail(priority="bulk", category="digests")
    postmark.change_subscription(False, 0)

    assert postmark.mail(priority="bulk", category="digests") == "skipped"


@pytest.mark.parametrize(("hours", "status"), [(1, "sent"), (-1, "skipped")])
def test_a_resubscribe_lifts_only_an_earlier_unsubscribe(postmark, hours, status):
    postmark.mail(priority="bulk")
    postmark.change_subscription(False, 0)
    postmark.change_subscription(True, hours)

    assert postmark.mail(priority="bulk") == status


def test_a_second_unsubscribe_from_the_same_mail_counts(postmark):
    postmark.mail(priority="bulk")
    for hours, subscribed in enumerate([False, True, False]):
        postmark.change_subscription(subscribed, hours)

    assert postmark.mail(priority="bulk") == "skipped"


def test_bulk_mail_outside_marketing_that_the_stream_refuses_is_opted_out(postmark):
    postmark.refuse_as_inactive()
    postmark.mail(priority="bulk", category="digests")

    assert postmark.outcome() == ("failed", "opted_out")
    assert postmark.mail(priority="bulk") == "skipped"


def test_a_complaint_stops_only_what_can_be_switched_off(postmark):
    postmark.mail()
    postmark.report("SpamComplaint", "SpamComplaint")

    assert (postmark.mail(), postmark.mail(mandatory=True)) == ("skipped", "sent")


def test_another_sites_bounce_touches_no_delivery_of_ours(postmark):
    postmark.mail()

    assert postmark.report("Bounce", "HardBounce", Email="other@example.com") == ("sent", None)
    assert postmark.mail() == "sent"


def test_a_provider_that_waits_to_be_asked_for_its_password_is_asked(postmark):
    response = Client().post("/webhooks/esp", {}, "application/json")

    assert (response.status_code, response["WWW-Authenticate"][:5]) == (401, "Basic")
    assert Client().head("/webhooks/esp").status_code == 200
