"""Quiet hours and local times, in the hours around each change of the clocks."""

from datetime import UTC, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from campaigns.targeting import local_times
from notifier.people.quiet_hours import QuietHours
from tests.harness.properties import seeded

# Changes at midnight, of half an hour and of two hours; odd offsets; both ends of the date line.
ZONES = (
    "America/New_York",
    "America/Havana",
    "America/Santiago",
    "Antarctica/Troll",
    "Asia/Kathmandu",
    "Australia/Lord_Howe",
    "Europe/Dublin",
    "Pacific/Chatham",
    "Pacific/Kiritimati",
    "Pacific/Pago_Pago",
)
QUARTER = timedelta(minutes=15)


@cache
def clock_changes(zone):
    hours = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=n) for n in range(365 * 24)]
    offsets = [hour.astimezone(zone).utcoffset() for hour in hours]
    return [hours[n] for n in range(1, len(hours)) if offsets[n] != offsets[n - 1]] or hours[:1]


@st.composite
def moments(draw):
    zone = ZoneInfo(draw(st.sampled_from(ZONES)))
    return draw(st.sampled_from(clock_changes(zone))) + draw(st.integers(-60, 12)) * QUARTER, zone


@st.composite
def quiet_hours(draw):
    start = draw(st.integers(0, 95))
    end = (start + draw(st.integers(1, 80))) % 96
    return QuietHours(*(time(quarters // 4, quarters % 4 * 15) for quarters in (start, end)))


@seeded
@given(moments(), quiet_hours())
def test_a_message_is_released_soon_after_quiet_hours_and_never_within_them(when, quiet):
    moment, zone = when

    def is_quiet(instant):
        return quiet.covers(instant.astimezone(zone).time())

    release = quiet.release(moment, zone)

    assert (release is not None) == is_quiet(moment)
    if release:
        assert moment < release < moment + timedelta(days=1)
        assert not is_quiet(release)
        # An end that the clocks skip comes as much later as they have jumped.
        waited = (release - timedelta(hours=2) - moment) // QUARTER
        assert sum(not is_quiet(moment + n * QUARTER) for n in range(waited)) <= 8


@seeded
@given(moments(), st.integers(0, 8))
def test_a_local_time_has_one_instant_which_is_never_early(when, quarters):
    moment, zone = when
    wall = moment.astimezone(zone).replace(tzinfo=None) + quarters * QUARTER
    text = wall.isoformat(timespec="minutes")

    instant = local_times.instant(text, zone.key)

    shown = instant.astimezone(zone).replace(tzinfo=None)
    exists = wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) == wall
    assert shown == wall if exists else wall < shown <= wall + timedelta(hours=2)
    assert instant <= local_times.last_instant(text)
