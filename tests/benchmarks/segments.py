"""What a condition on events costs a campaign."""

from tests.benchmarks import throughput
from tests.benchmarks.figures import Figure
from tests.benchmarks.scale import MILLION

# Everyone has played and deposited, and the first half have deposited lately.
_LAST_EVENTS = """
SET session_replication_role = replica;
INSERT INTO notifier_lastevent (recipient_id, name, at)
SELECT n, name, now() - CASE WHEN n <= {half} THEN interval '3 days' ELSE interval '90 days' END
FROM generate_series({{0}}, {{1}}) n, unnest(ARRAY['deposit', 'played']) AS name
ON CONFLICT (recipient_id, name) DO UPDATE SET at = excluded.at
"""
_FILTER = [
    {"field": "events.deposit", "op": "withinDays", "value": 30},
    {"field": "lastClick", "op": "exists", "value": False},
]


def event_segment(world, people=MILLION):
    world.populate(people)
    half = world.people // 2
    world.in_halves(_LAST_EVENTS.format(half=half), 1, world.people)
    world.api.call("PUT", "/segments/depositors", {"filter": _FILTER})
    everyone = _rate(world, world.people, {"all": True})
    segment = _rate(world, half, {"segmentId": "depositors"})
    yield Figure(f"A push campaign to all {world.people:,}", everyone, "/s")
    yield Figure(f"To the {half:,} who deposited lately and never clicked", segment, "/s")
    yield Figure("Ratio of the segment to everyone", segment / everyone, at_least=0.7)


def _rate(world, people, audience):
    return throughput.push_rate(world, people, lambda: world.start_campaign("push", audience))
