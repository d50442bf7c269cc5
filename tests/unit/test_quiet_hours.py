from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from notifier.people.quiet_hours import QuietHours


@pytest.mark.parametrize(
    ("zone", "hours", "due", "released"),
    [
        ("Asia/Kathmandu", "22:30-06:30", "2027-01-01T23:00+05:45", "2027-01-02T06:30+05:45"),
        ("Asia/Kathmandu", "22:30-06:30", "2027-01-02T00:10+05:45", "2027-01-02T06:30+05:45"),
        ("Asia/Kathmandu", "22:30-06:30", "2027-01-02T06:30+05:45", None),
        ("America/New_York", "22:00-08:00", "2027-03-14T04:00Z", "2027-03-14T12:00Z"),
        # The end is a time that the clocks skip, and then one that they repeat.
        ("America/New_York", "22:00-02:30", "2027-03-14T04:00Z", "2027-03-14T07:30Z"),
        ("America/New_York", "22:00-01:30", "2027-11-07T04:00Z", "2027-11-07T05:30Z"),
        ("America/New_York", "22:00-01:30", "2027-11-07T06:10Z", "2027-11-07T06:30Z"),
        ("UTC", "13:00-14:00", "2027-01-01T13:00Z", "2027-01-01T14:00Z"),
        ("UTC", "13:00-13:00", "2027-01-01T13:00Z", None),
    ],
)
def test_quiet_ends_at_the_coming_end_on_the_local_clock(zone, hours, due, released):
    release = QuietHours.parse(hours).release(datetime.fromisoformat(due), ZoneInfo(zone))

    assert release == (released and datetime.fromisoformat(released))
