import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from notifier.admin.support import resending, sentences
from notifier.codes import Channel, Reason
from notifier.fanout import control
from notifier.models import Notification, NotificationType, Recipient, Suppression
from notifier.notifications import audiences, stopping
from notifier.people import recipients, suppressions
from tests.harness.api import in_seconds
from tests.harness.staff import said, staff_client, text_of
from tests.harness.trouble import dead_letter, failed_code

PEOPLE = "/admin/notifier/recipient/"
CHARGE = {"amount": "$12", "reference": "R-1"}


@pytest.fixture
def support():
    return staff_client("Support")


def url_of(user, view="change"):
    return f"{PEOPLE}{recipients.get(user['userId']).pk}/{view}/"


def page(support, user, **query):
    return text_of(support.get(url_of(user), query))


def found(support, typed):
    response = support.get(PEOPLE, {"q": typed}, follow=True)
    assert response.status_code == 200
    person = response.context.get("person")
    return (
        [person.user_id] if person else [h.recipient.user_id for h, _ in response.context["hits"]]
    )


class Listed(audiences.Audience):
    def keys(self, after, through, limit=None):
        people = Recipient.objects.filter(locale="pt", pk__gt=after, pk__lte=through)
        return list(people.order_by("pk").values_list("pk", flat=True)[:limit])


audiences.KINDS["listed for support's tests"] = Listed


def send_to_portuguese(api, name, **options):
    type = NotificationType.objects.get(key=api.define(priority="bulk"))
    expires_at = timezone.now() + timedelta(days=2)
    notification = control.create_notification(
        type, Channel.PUSH, expires_at=expires_at, origin={"offerId": name}
    )
    control.start(notification, "listed for support's tests", {}, **options)
    return notification


def test_one_box_finds_a_person_by_whatever_a_ticket_quotes(api, workers, support):
    api.user()
    user = api.user(phone="+442079460958", email="Sam.Lee@example.com")
    notification_id = api.notify(
        user, "order_shipped", {"orderId": "1"}, idempotencyKey="order-1-shipped"
    )
    code_id = api.notify(user, "login_code", {"code": "1"}, to={"phone": "+12025550188"})
    sent = [*workers.finish(api, notification_id)["deliveries"]]
    workers.run_until(lambda: api.notification(code_id)["status"] == "sent")
    sent += api.notification(code_id)["deliveries"]
    message_ids = [d["providerMessageId"] for d in sent if d["channel"] != "push"]
    assert len(message_ids) == 2

    for typed in [
        *[f" {user['userId']} ", notification_id, "order-1-shipped", user["token"], *message_ids],
        *["SAM.LEE@example.com", "Sam <sam.lee@example.com>", "mailto:sam.lee@example.com"],
        *["+44 20 7946 0958", "020 7946 0958", "0044 (0)20 7946-0958", "442079460958"],
        *["\u202a+44 20 7946 0958\u202c", "(202) 555-0188"],
    ]:
        assert found(support, typed) == [user["userId"]], typed


def test_search_lists_everyone_who_shares_a_number_and_survives_nonsense(api, support):
    users = [api.user(phone="+12025550199")["userId"] for _ in range(2)]
    assert found(support, "202.555.0199") == users
    for typed in ["nobody", "a\0b", "%", "' OR 1=1", "x" * 5000, "ntf_" + "f" * 24, "((((((", "@"]:
        assert found(support, typed) == []


def test_timeline_says_why_in_plain_words(api, workers, support):
    user = api.user(tokens=[])
    api.prefer(user, "order_shipped", "email", False)
    workers.finish(api, api.notify(user, "order_shipped", {"orderId": "1"}))
    api.prefer(user, "order_shipped", "email", True)
    texted = api.notify(user, api.define(["sms"], body="Hi {{ name }}"), {"name": "<b>Al</b>"})
    workers.finish(api, texted)
    api.notify(user, api.define(), sendAt=in_seconds(3600))

    text = page(support, user)
    assert re.search(r"Not sent: turned off order shipped emails on \d+ \w+ at \d\d:\d\d", text)
    assert "Not sent: they had no device" in text
    assert "Taken by sms-main, no receipt yet" in text
    assert "Scheduled for" in text
    assert "Hi <b>Al</b>" in text
    assert b"<b>Al</b>" not in support.get(url_of(user)).content


def test_every_reason_has_a_sentence():
    assert set(sentences.CAUSES) == set(Reason) - {Reason.NONE}


def test_text_is_shown_in_the_version_that_was_sent(api, workers, support):
    user, key = api.user(), api.define(body="Old words")
    workers.finish(api, api.notify(user, key))
    templates = {"en": {"push": {"title": "", "body": "New words"}}}
    api.call("PUT", f"/types/{key}", api.get(f"/types/{key}") | {"templates": templates})
    assert "Old words" in page(support, user)


def test_a_secret_is_on_no_page_and_in_no_export(api, workers, sandbox):
    root = staff_client()
    user = failed_code(api, workers, sandbox, phone="+12025550177", code="731905")
    sandbox.reset()
    late = api.define(["push"], body="{{ pin[:3] }} {{ pin[3:] }} {{ pin }}")
    workers.finish(api, api.notify(user, late, {"pin": "731905"}, idempotencyKey="pin-731905"))
    NotificationType.objects.filter(key=late).update(secret=True)
    api.notify(user, "login_code", {"code": "731905"})

    pages = [f"/admin/notifier/notification/{n.pk}/change/" for n in Notification.objects.all()]
    responses = [root.get(url) for url in [url_of(user), "/admin/notifier/notification/", *pages]]
    for response in [*responses, root.post(url_of(user, "export"))]:
        assert response.status_code == 200
        assert b"731905" not in response.content
    assert "•••••• is your login code" in text_of(responses[0])
    assert "731 905" not in text_of(responses[0])
    probe = root.get("/admin/notifier/notification/?data__code__startswith=7")
    assert probe.status_code == 400


def test_attempts_are_listed(api, workers, sandbox, support):
    user, _, _ = dead_letter(api, workers, sandbox)
    text = page(support, user)
    assert "Failed: android failed at every attempt" in text
    assert "Last attempt: android failed" in text


def test_support_learns_why_an_audience_send_left_no_delivery(api, workers, support):
    inside, outside = api.user(locale="pt"), api.user()
    send_to_portuguese(api, "sent")
    workers.finish_fanouts()
    latecomer = api.user(locale="pt")
    send_to_portuguese(api, "later", starts_at=timezone.now() + timedelta(days=1))
    stopping.set_paused(send_to_portuguese(api, "paused"), True)
    stopping.cancel(send_to_portuguese(api, "cancelled"))
    Notification.objects.filter(pk=send_to_portuguese(api, "expired").pk).update(
        expires_at=timezone.now()
    )

    assert "Offer: sent" in page(support, inside)
    for user, asked, answer in [
        (inside, "sent", "Push: Taken by android"),
        (outside, "sent", "They are not in its audience"),
        (latecomer, "sent", "but were not when their turn came"),
        (inside, "later", "Their part of it starts on"),
        (inside, "paused", "It is paused"),
        (inside, "cancelled", "It was cancelled on"),
        (inside, "expired", "It expired on"),
        (inside, "ty\0po", "No match, campaign or broadcast with this id"),
    ]:
        assert answer in page(support, user, why=asked), asked


def test_a_double_click_resends_once_and_a_later_resend_goes_too(api, workers, sandbox, support):
    user = api.user()
    workers.finish(api, api.notify(user, "payment_charged", CHARGE))
    original = Notification.objects.get()

    def click(_):
        try:
            return resending.resend(Notification.objects.get(pk=original.pk), seen=0)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(click, range(4))) == 1
    url = f"/admin/notifier/notification/{original.pk}/resend/"
    assert said(support.post(url, {"seen": 0})) == [
        "That copy had been made already, so no other was."
    ]
    question = support.get(url)
    assert "resent once already" in text_of(question)
    support.post(url, question.context["form"].initial)

    workers.run_until(lambda: not Notification.objects.filter(finished_at=None).exists())
    subjects = [message["subject"] for message in sandbox.messages(user["email"])]
    assert subjects == ["Your payment of $12", *["Copy: Your payment of $12"] * 2]


def test_a_resend_goes_to_the_one_off_address_of_the_original(api, workers, sandbox, support):
    user = api.user()
    workers.finish(api, api.notify(user, api.define(["email"]), to={"email": "new@example.com"}))
    support.post(
        f"/admin/notifier/notification/{Notification.objects.get().pk}/resend/", {"seen": 0}
    )
    workers.run_until(lambda: len(sandbox.messages("new@example.com")) == 2)
    assert sandbox.messages(user["email"]) == []


def test_secrets_audience_sends_and_unfinished_work_are_not_resent(api, support):
    user = api.user()
    api.notify(user, "login_code", {"code": "1"})
    api.notify(user, "payment_charged", CHARGE)
    send_to_portuguese(api, "offer")
    refusals = ["A secret is not kept", "still under way", "sent to an audience"]
    for notification, refusal in zip(Notification.objects.order_by("id"), refusals, strict=True):
        url = f"/admin/notifier/notification/{notification.pk}/resend/"
        assert refusal in text_of(support.post(url, {"seen": 0}, follow=True))
    assert Notification.objects.count() == 3


def test_a_lifted_suppression_lets_the_next_message_through(api, workers, support):
    user, other, key = api.user(), api.user(), api.define(["email"])
    suppressions.note_dead(user["email"], Channel.EMAIL)
    answers = {"suppression": Suppression.objects.get().pk, "why": "Ticket 12"}
    assert workers.finish(api, api.notify(user, key))["status"] == "skipped"
    assert "Suppressed on" in page(support, user)

    support.post(url_of(other, "lift"), answers)
    assert Suppression.objects.exists()
    support.post(url_of(user, "lift"), answers)

    assert workers.finish(api, api.notify(user, key))["status"] == "sent"
    assert f"Reason: Ticket 12 {support.user}" in page(support, user)


def test_a_preference_changed_by_staff_names_them(api, support):
    user = api.user()
    support.post(
        url_of(user, "prefer"), {"type": "order_shipped", "channel": 2, "enabled": "false"}
    )
    refused = support.post(url_of(user, "prefer"), {"type": "login_code", "channel": 3})

    assert "cannot be switched off" in text_of(refused)
    [change] = api.get(f"/users/{user['userId']}")["preferenceChanges"]
    assert (change["type"], change["enabled"]) == ("order_shipped", False)
    assert change["source"] == f"staff: {support.user}"


def test_export_holds_history_and_erasure_leaves_no_user_id_in_the_record(api, workers, support):
    user = api.user()
    workers.finish(api, api.notify(user, "payment_charged", CHARGE))
    suppressions.note_complaint(user["email"])
    exported = json.loads(support.post(url_of(user, "export")).content)
    assert exported["email"] == user["email"]
    assert [(n["status"], n["data"]) for n in exported["notifications"]] == [("sent", CHARGE)]

    erase = url_of(user, "erase")
    assert "for good" in text_of(support.get(erase))
    assert "has been erased" in text_of(support.post(erase, follow=True))
    assert "no longer there" in text_of(support.post(erase, follow=True))

    assert api.request("GET", f"/users/{user['userId']}").status_code == 404
    assert [entry.user for entry in LogEntry.objects.all()] == [support.user] * 2
    assert user["userId"] not in str(list(LogEntry.objects.values()))
    listed = support.get("/admin/notifier/suppression/", {"q": user["email"].upper()})
    assert len(listed.context["cl"].result_list) == 1


def test_a_persons_page_takes_the_same_queries_however_long_their_history(api, workers, support):
    user = api.user()

    def queries_after(more):
        for number in range(more):
            last = api.notify(user, "order_shipped", {"orderId": number})
        workers.finish(api, last)
        support.get(url_of(user))
        with CaptureQueriesContext(connection) as queries:
            support.get(url_of(user))
        return [query["sql"] for query in queries]

    few, many = queries_after(1), queries_after(24)
    assert len(few) == len(many) <= 34
    assert not [sql for sql in many if "COUNT(" in sql.upper()]
    first = support.get(url_of(user)).context
    second = support.get(url_of(user), {"before": first["older"]}).context
    assert (len(first["entries"]), len(second["entries"]), second["older"]) == (20, 5, None)


def test_searches_and_a_persons_page_reach_large_tables_only_by_index(api, workers, support):
    user = api.user(phone="+12025550166", locale="pt")
    workers.finish(api, api.notify(user, "order_shipped", {"orderId": "1"}))
    send_to_portuguese(api, "offer", starts_at=timezone.now() + timedelta(days=1))
    with CaptureQueriesContext(connection) as queries:
        for typed in (user["email"], "202 555 0166"):
            found(support, typed)
        page(support, user, why="offer")
    large = r"notifier_(recipient|address|notification|delivery.*|event|pending|pre.*|pro.*|sup.*)"

    def scans(node):
        if re.fullmatch(large, node.get("Relation Name", "")):
            yield node
        for child in node.get("Plans", ()):
            yield from scans(child)

    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")
        # Once autovacuum has found a table nearly empty, any plan is as cheap as another.
        forget = "SELECT oid FROM pg_class WHERE relname LIKE 'notifier%'"
        cursor.execute(f"DELETE FROM pg_statistic WHERE starelid IN ({forget})")
        cursor.execute(f"UPDATE pg_class SET reltuples = -1, relpages = 0 WHERE oid IN ({forget})")
        for sql in {query["sql"] for query in queries}:
            cursor.execute(f"EXPLAIN (FORMAT JSON) {sql}")
            for scan in scans(cursor.fetchone()[0][0]["Plan"]):
                assert {"Index Cond", "Recheck Cond"} & scan.keys(), sql
