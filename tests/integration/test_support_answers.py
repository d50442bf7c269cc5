"""What a person's page says of a message that did not come is true, and says how it is known."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now
from django.utils import timezone

from notifier import accounts
from notifier.admin.support import person_page, search
from notifier.codes import Channel
from notifier.models import (
    Account,
    DeliveryEvent,
    HashedPreference,
    Notification,
    NotificationType,
    Recipient,
)
from notifier.notifications import stopping
from notifier.people import hashes, recipients
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign
from tests.harness.digests import gathering
from tests.harness.staff import staff_client, text_of
from tests.harness.trouble import failed_code


@pytest.fixture
def support():
    return staff_client("Support")


def page(support, user, **query):
    person = recipients.get(user["userId"])
    return support.get(f"/admin/notifier/recipient/{person.pk}/change/", query)


def answers(support, user, asked):
    return [(a.sentence, a.as_of_now) for a in page(support, user, why=asked).context["answers"]]


def sentence(support, user):
    return page(support, user).context["entries"][0].rows[0].sentence


def expire(api, workers, notification_id):
    Notification.objects.update(expires_at=Now())
    workers.skip_waits()
    workers.finish(api, notification_id)


def test_addresses_are_found_as_people_type_them(api):
    typings = {
        "+447911123456": [
            *["0044 07911 123456", "Tel: 07911 123456,", "+44 07911 123456", "tel:+447911123456"],
            *["Mobile no. 07911 123456.", "011 44 7911 123456", "07911 123456 (mobile)"],
        ],
        "+79161234567": ["8 (916) 123-45-67", "８ ９１６ １２３４５６７"],
        "+12025550143": ["1-202-555-0143 ext. 12"],
        "+525555550143": ["+52 1 55 5555 0143"],
        "+5491123456789": ["011 15-2345-6789"],
        "o'neil@example.com": [
            "Email: O'Neil@example.com, thanks",
            '"o\'neil@example.com"',
            "Al <o'neil@example.com>;",
        ],
    }
    for address, typed in typings.items():
        user = api.user(**{"email" if "@" in address else "phone": address})
        for text in typed:
            assert [hit.recipient.user_id for hit in search.find(text)] == [user["userId"]], text
    assert search.find("order-2025550143") == []


def test_a_code_lost_while_every_account_was_off_names_them(api, workers, support):
    user = api.user()
    accounts.current()
    Account.objects.update(disabled=True)
    accounts.forget()
    code = api.notify(user, api.define(["sms"], priority="critical"))
    for _ in range(3):
        workers.step()
        workers.skip_waits()
    assert sentence(support, user).startswith("Waiting since")

    expire(api, workers, code)

    assert sentence(support, user).startswith("Not sent: sms-main was disabled and ")
    assert DeliveryEvent.objects.count() == 1


def test_a_code_that_expired_between_attempts_names_the_failure(api, workers, sandbox, support):
    user = api.user()
    sandbox.switch("twilio", fault="unavailable")
    code = api.notify(user, api.define(["sms"], retrySeconds=600))
    workers.run_until(DeliveryEvent.objects.exists)

    expire(api, workers, code)

    assert sentence(support, user).startswith("Not sent: sms-main had an error, and it expired on")


def test_every_account_that_failed_a_code_is_named(api, workers, sandbox, support):
    user = failed_code(api, workers, sandbox, phone="+12025550177", code="731905")

    assert "sms-main and sms-backup failed at every attempt" in text_of(page(support, user))


def test_an_expiry_with_no_cause_on_record_says_so(api, workers, support):
    user = api.user()
    expire(api, workers, api.notify(user, api.define(["sms"])))

    assert "before any provider was tried. Why is not on record" in sentence(support, user)


def test_a_landline_is_not_said_to_be_out_of_use(api, workers, support):
    user = api.user(phone="+15005550009")
    workers.finish(api, api.notify(user, api.define(["sms"])))

    assert sentence(support, user) == (
        "Failed: sms-main says that this is not a mobile number, so it may be a landline"
    )
    assert "Looks like a landline" in text_of(page(support, api.user(phone="+442079460958")))
    assert "landline" not in text_of(page(support, api.user(phone="+447911123456")))


def test_a_held_campaign_takes_its_place_at_the_persons_turn(api, workers, support, monkeypatch):
    user, key = api.user(), api.define(priority="bulk")
    type = NotificationType.objects.get(key=key)
    stopping.set_type_paused(type, True, author="test")
    Campaign(api, [user["userId"]], type=key).start()
    workers.run_until(Notification.objects.exists)
    singles = [api.define(), api.define()]
    for single in singles:
        workers.finish(api, api.notify(user, single))
    stopping.set_type_paused(type, False, author="test")
    workers.finish_fanouts()

    def types(context):
        return [entry.record.notification.type.key for entry in context["entries"]]

    assert types(page(support, user).context) == [key, *reversed(singles)]
    monkeypatch.setattr(person_page, "PAGE_SIZE", 2)
    first = page(support, user).context
    assert types(first) + types(page(support, user, before=first["older"]).context) == [
        key,
        *reversed(singles),
    ]


def test_ask_why_keeps_what_is_known_apart_from_what_is_judged_now(api, workers, support):
    user = api.user(attributes={"tier": "silver", "city": "Pune"})
    api.user(attributes={"tier": "gold", "city": "Pune"})
    conditions = [
        {"field": "attributes.tier", "op": "eq", "value": "gold"},
        {"field": "attributes.city", "op": "eq", "value": "Pune"},
    ]
    Campaign(api, {"filter": conditions}, name="Gold in Pune").start()
    workers.run_until(Notification.objects.exists)
    workers.finish_fanouts()
    api.call("PUT", f"/users/{user['userId']}", {"attributes": {"tier": "gold", "city": "Goa"}})

    [(known, judged)] = answers(support, user, "gold  in pune")

    assert known.startswith("It went out without them.")
    assert "city" in judged
    assert f"Judged as of now {judged}" in text_of(page(support, user, why="Gold"))
    late = api.user()
    Recipient.objects.filter(user_id=late["userId"]).update(
        created_at=timezone.now() + timedelta(seconds=1)
    )
    assert answers(support, late, "Gold")[0][0].endswith("after it had gone out.")


def test_ask_why_lists_and_finds_by_name_what_is_only_scheduled(api, sandbox, support):
    user, outsider = api.user(), api.user()
    campaign = Campaign(api, [user["userId"]], name="Spring sale", sendAt=in_seconds(3600)).start()
    match = api.match([user["userId"]])
    api.schedule(match, 7200)

    assert dict(page(support, user).context["recent_sends"]) == {
        campaign.id: "Campaign: Spring sale",
        match: "Match: North v South",
    }
    assert answers(support, user, "spring")[0][0].startswith("It is due for them on")
    assert answers(support, user, "North v South")[0][0].startswith("Its reminder is due on")
    assert answers(support, outsider, "north") == [("", "They have no team in this match.")]
    assert answers(support, user, "%") == [
        ("No match, campaign or broadcast with this id or name was found.", "")
    ]


def test_attributes_are_shown_as_they_were_sent(api, support):
    given = {"vip": True, "teams": ["Zürich"], "home": {"floor": None}, "name": "<b>Al</b>"}
    text = text_of(page(support, api.user(attributes=given)))

    assert 'home {"floor": null} name <b>Al</b> teams ["Zürich"] vip true' in text


def test_ask_why_says_only_that_a_local_time_campaign_is_still_due(api, workers, support):
    early, late = api.user(timezone="Asia/Tokyo"), api.user(timezone="America/Lima")
    Campaign(api, {"all": True}, localTime=f"{timezone.now():%Y-%m-%dT%H:%M}").start()
    workers.finish_fanouts()

    [(due, _)], [(sent, _)] = answers(support, late, "spring"), answers(support, early, "spring")

    assert due.startswith("It is due for them on")
    assert sent.startswith("Push: Taken by android")


def test_ask_why_gives_a_skipped_reminders_status_and_reason(api, workers, support):
    user = api.user()
    api.prefer(user, "lineup_reminder", "push", False)
    api.schedule(api.match([user["userId"]]), 1000)
    workers.run_until(Notification.objects.exists)
    workers.finish_fanouts()

    [(known, _)] = answers(support, user, "north")

    assert known.startswith("Push: Not sent: turned off lineup reminder pushes on")


@pytest.mark.parametrize("attempts", [0, 1])
def test_a_later_opt_out_is_not_the_cause_of_an_earlier_skip(
    api, workers, sandbox, support, attempts
):
    user, key = api.user(), api.define(["email"], retrySeconds=600)
    sandbox.switch("smtp", fault="error", faultCalls=1)
    notification = api.notify(user, key)
    if attempts:
        workers.run_until(DeliveryEvent.objects.exists)
    digest = hashes.of_address(user["email"])
    HashedPreference.objects.create(
        digest=digest, type_key=key, channel=Channel.EMAIL, enabled=False
    )
    workers.skip_waits()
    workers.finish(api, notification)

    api.prefer(user, "*", "email", False)

    assert sentence(support, user).startswith("Not sent: this email address had opted out")


def test_a_digests_items_beyond_those_that_it_showed_are_marked(api, workers, support):
    user, key = api.user(), gathering(api, digest={"windowSeconds": 3600, "maxItems": 2})
    items = [api.notify(user, key, {"name": name}) for name in "abcd"]
    api.call("DELETE", f"/notifications/{items[0]}")
    workers.skip_waits()
    workers.finish(api, items[1])

    shown = page(support, user)

    remarks = [item.remark for item in shown.context["entries"][0].digest.shown]
    assert remarks == ["Cancelled", "", "", "Counted, but not shown"]
    assert "4 items, 1 of them left out, 1 counted but not shown" in text_of(shown)
