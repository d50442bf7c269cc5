from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from notifier.notifications.digests.rules import DAYS, Rule
from tests.harness.properties import seeded


def rule(**option):
    return Rule.from_option({"maxItems": 100} | option)


@pytest.mark.parametrize(
    ("option", "zone", "opens", "closes"),
    [
        ({"at": "09:00"}, "Asia/Kolkata", "2027-03-10T08:59+05:30", "2027-03-10T09:00+05:30"),
        ({"at": "09:00"}, "Asia/Kolkata", "2027-03-10T09:00+05:30", "2027-03-11T09:00+05:30"),
        ({"at": "09:00", "days": ["mon"]}, "UTC", "2027-03-08T09:00Z", "2027-03-15T09:00Z"),
        # It is Monday there already.
        ({"at": "09:00", "days": ["mon"]}, "Asia/Tokyo", "2027-03-07T23:00Z", "2027-03-08T00:00Z"),
        # The clocks go forward on 14 March, and back on 7 November.
        ({"at": "09:00"}, "America/New_York", "2027-03-13T10:00-05:00", "2027-03-14T09:00-04:00"),
        ({"at": "02:30"}, "America/New_York", "2027-03-14T01:00-05:00", "2027-03-14T03:30-04:00"),
        ({"at": "01:30"}, "America/New_York", "2027-11-07T00:00-04:00", "2027-11-07T01:30-04:00"),
        ({"at": "01:30"}, "America/New_York", "2027-11-07T01:10-05:00", "2027-11-08T01:30-05:00"),
        ({"windowSeconds": 7200}, "America/New_York", "2027-11-07T04:00Z", "2027-11-07T06:00Z"),
    ],
)
def test_a_digest_closes_by_the_persons_clock(option, zone, opens, closes):
    closing = rule(**option).closing_after(datetime.fromisoformat(opens), ZoneInfo(zone))

    assert closing == datetime.fromisoformat(closes)


@seeded
@given(
    st.datetimes(datetime(2026, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.sampled_from(["America/Nuuk", "America/Santiago", "Australia/Lord_Howe", "Europe/London"]),
    st.sampled_from(["00:00", "01:30", "02:15", "23:30"]),
    st.lists(st.sampled_from(DAYS), min_size=1),
)
def test_every_moment_until_a_closing_leads_to_that_closing(moment, zone, at, days):
    weekly, zone = rule(at=at, days=days), ZoneInfo(zone)
    closing = weekly.closing_after(moment, zone)

    assert moment < closing <= moment + timedelta(days=7, hours=1)
    assert weekly.closing_after(closing - timedelta(microseconds=1), zone) == closing
    assert weekly.closing_after(closing, zone) >= closing + timedelta(hours=23)
