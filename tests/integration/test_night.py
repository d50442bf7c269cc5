"""The quiet hours that bulk pushes and texts keep when nobody has set any."""

from datetime import UTC, datetime, timedelta
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from phonenumbers.tzdata import TIMEZONE_DATA

from notifier.models import Pending
from notifier.people import night
from tests.harness.campaigns import Campaign
from tests.harness.staff import staff_client, text_of

INDIA, BRITAIN, TOLL_FREE = "+919876543210", "+447400123456", "+18005550143"
KOLKATA = ZoneInfo("Asia/Kolkata")
# Tomorrow's, since the database goes by the real clock and must not find the message due.
NIGHT = (datetime.now(KOLKATA) + timedelta(1)).replace(hour=3, minute=30, second=0, microsecond=0)
MORNING = NIGHT.replace(hour=9, minute=0)


@pytest.fixture(autouse=True)
def default_hours(settings):
    settings.NOTIFIER_QUIET_HOURS = None


@pytest.mark.parametrize(
    ("channel", "user", "policy", "is_held"),
    [
        ("sms", {"timezone": "Asia/Kolkata"}, {}, True),
        ("sms", {"phone": INDIA}, {}, True),
        ("push", {"phone": INDIA}, {}, True),
        ("email", {"timezone": "Asia/Kolkata"}, {}, False),
        ("push", {"phone": None}, {}, False),
        ("sms", {"phone": TOLL_FREE}, {}, False),
        ("sms", {"phone": INDIA, "timezone": "America/Los_Angeles"}, {}, False),
        ("sms", {"phone": INDIA, "quietHours": {"start": "00:00", "end": "00:00"}}, {}, False),
        ("sms", {"phone": INDIA}, {"quietHours": False}, False),
        ("sms", {"phone": INDIA}, {"priority": "transactional", "ttlSeconds": 259_200}, False),
    ],
)
def test_at_half_past_three_in_india(api, workers, sandbox, channel, user, policy, is_held):
    api.notify(api.user(**user), api.define([channel], **{"priority": "bulk"} | policy))
    with mock.patch("notifier.sending.prepare.timezone", now=lambda: NIGHT.astimezone(UTC)):
        workers.step()

    assert list(Pending.objects.values_list("due_at", flat=True)) == [MORNING] * is_held
    assert len(sandbox.messages()) == (not is_held)


def test_a_held_text_says_why_and_until_when(api, workers, sandbox):
    type = api.define(["sms"], priority="bulk")
    sent = api.notify(api.user(phone=INDIA), type)
    with mock.patch("notifier.sending.prepare.timezone", now=lambda: NIGHT.astimezone(UTC)):
        workers.step()

    [line] = api.notification(sent)["deliveries"]
    assert (line["status"], line["reason"]) == ("pending", "quiet_hours")
    assert datetime.fromisoformat(line["dueAt"]) == MORNING
    page = staff_client("Support").get(
        f"/admin/notifier/recipient/{Pending.objects.get().recipient_id}/change/"
    )
    assert "for their quiet hours to end" in text_of(page)

    api.call("POST", f"/types/{type}/pause")
    [line] = api.notification(sent)["deliveries"]
    assert (line["reason"], line["dueAt"]) == ("paused", None)


def test_staff_see_how_many_will_be_held_before_they_start(api, sandbox):
    users = [api.user(phone=INDIA), api.user(timezone="Asia/Kolkata"), api.user(phone=TOLL_FREE)]
    ids, at = [user["userId"] for user in users], NIGHT.isoformat()
    patient = Campaign(api, ids, "sms", sendAt=at)
    hasty = Campaign(api, ids, "sms", sendAt=at, expiresAt=NIGHT.replace(hour=8).isoformat())
    by_day = Campaign(api, ids, "sms", sendAt=MORNING.isoformat())

    estimates = [campaign.do("preview")["estimate"] for campaign in (patient, hasty, by_day)]
    assert [(e["held"], e["heldPastExpiry"]) for e in estimates] == [(2, 0), (2, 2), (0, 0)]
    page = text_of(staff_client("Marketing").get(f"/admin/campaigns/campaign/{hasty.id}/start/"))
    assert "2 Held by quiet hours" in page
    assert "For 2 of them the quiet hours end after the deadline" in page


def test_every_numbers_zones_can_be_read():
    found = {night.zones_of(f"+{prefix}") for prefix in TIMEZONE_DATA}

    assert {("Asia/Calcutta",), ()} <= found
    assert "Europe/London" in night.zones_of(BRITAIN)
