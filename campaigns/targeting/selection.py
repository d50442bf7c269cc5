"""Finds the people of an audience, always by walking a primary key."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_UP, Context
from functools import cached_property
from typing import Any, NamedTuple, Self

from django.conf import settings
from django.db import connection

from campaigns.models import Campaign, Source
from campaigns.targeting import condition_sql, conditions, entrants, local_times
from campaigns.targeting.condition_sql import Predicate
from campaigns.targeting.id_ranges import IdRanges
from campaigns.targeting.segments import SegmentCopy
from campaigns.targeting.times import Start

# With this many candidates or fewer, everyone is looked at. Members lie all over the table of
# recipients, so each costs a page.
EXACT_UP_TO = 50_000
EXACT_MEMBERS_UP_TO = 10_000
_FEWEST_FOUND = 10
_PROBES = 200
_IDS_PER_PROBE = 100
_MEMBERS_PER_PROBE = 25

# OFFSET 0 keeps these index probes, whatever the statistics say.
RECIPIENT = """CROSS JOIN LATERAL (
    SELECT id, locale, timezone, attributes, created_at FROM notifier_recipient
    WHERE id = m.id OFFSET 0
) AS r"""
_NOBODY = "SELECT id FROM notifier_recipient WHERE false"
_NOT_EXCLUDED = """NOT EXISTS (
    SELECT FROM campaigns_listmember WHERE list_id = ANY(%s) AND recipient_id = r.id OFFSET 0
)"""


class Sample(NamedTuple):
    keys: list[int]
    # How many people each key stands for.
    weight: float
    exact: bool

    @property
    def tells_size(self) -> bool:
        """Return False if it found so few people that the audience's size is unknown."""
        return self.exact or len(self.keys) >= _FEWEST_FOUND

    @property
    def likely_bound(self) -> int:
        """Return the size that an audience of unknown size is unlikely to pass."""
        return math.ceil(2 * _FEWEST_FOUND * self.weight)


@dataclass(frozen=True)
class Selection:
    """Everyone, or the members of a list, a campaign or a match, less whoever fails a test."""

    list_id: int | None = None
    members_of: int | None = None
    filter: list[conditions.Condition] = field(default_factory=list)
    excluded_lists: list[int] = field(default_factory=list)
    match_key: str | None = None
    segments: list[SegmentCopy] = field(default_factory=list)
    # What conditions count days from, as `Start.parse` takes it. None is now.
    start: str | None = None
    skipped_zones: list[str] = field(default_factory=list)

    @classmethod
    def for_campaign(cls, campaign: Campaign) -> Self:
        return cls(
            campaign.recipient_list_id,
            campaign.pk if campaign.source == Source.USER_IDS else None,
            campaign.conditions,
            [exclusion.recipient_list_id for exclusion in campaign.exclusions.all()],
            campaign.match_key,
            campaign.segments,
            _start(campaign),
            _skipped_zones(campaign),
        )

    def keys(
        self, after: int, through: int, limit: int | None = None, also: Sequence[Predicate] = ()
    ) -> list[int]:
        where, parameters = self._where([("m.id > %s AND m.id <= %s", [after, through]), *also])
        query = f"SELECT m.id FROM {self._people} WHERE {where} ORDER BY m.id LIMIT %s"
        return _column(query, [*parameters, limit])

    def among(self, recipients: Iterable[int]) -> list[int]:
        """Return those of these people who are in the selection."""
        where, parameters = self._where([("m.id = wanted.id", [])])
        query = f"""
            SELECT wanted.id FROM unnest(%s::bigint[]) AS wanted (id)
            WHERE EXISTS (SELECT FROM {self._people} WHERE {where} OFFSET 0) ORDER BY 1
        """
        return _column(query, ["{" + ",".join(map(str, recipients)) + "}", *parameters])

    def count_by_zone(self) -> dict[str, int]:
        """Count the selection's people by time zone. This reads the whole audience."""
        where, parameters = self._where([])
        query = f"SELECT r.timezone, count(*) FROM {self._people} WHERE {where} GROUP BY 1"
        return dict(_rows(query, parameters))

    def sample(self, members: int | None) -> Sample:
        """Take a bounded sample at random keys, spread over all the candidates.

        `members` is the size of its list, if any.
        """
        ranges = IdRanges.covering(self._candidates)
        if not (span := ranges.span):
            return Sample([], 1, exact=True)
        is_small = span <= EXACT_UP_TO if members is None else members <= EXACT_MEMBERS_UP_TO
        if is_small:
            return Sample(self.keys(ranges[0][0] - 1, ranges[-1][-1]), 1, exact=True)
        # Rounded, so that each sign-up does not move every probe, and the estimate with them.
        step = math.ceil(Context(prec=2, rounding=ROUND_UP).divide(span, _PROBES))
        probes = ranges.probes(step, _IDS_PER_PROBE if members is None else 1)
        starts = [probe.start for probe in probes]
        if members is None:
            where, parameters = self._where(
                [("m.id >= start AND m.id < start + %s", [_IDS_PER_PROBE])]
            )
            query = f"""
                SELECT found.id FROM unnest(%s::bigint[]) AS start
                CROSS JOIN LATERAL (SELECT m.id FROM {self._people} WHERE {where} OFFSET 0) AS found
            """
            keys = _column(query, [starts, *parameters])
            return Sample(keys, span / sum(map(len, probes)), exact=False)
        query = f"""
            SELECT DISTINCT found.id FROM unnest(%s::bigint[]) AS start CROSS JOIN LATERAL (
                SELECT id FROM ({self._candidates}) AS m WHERE id >= start ORDER BY id LIMIT %s
            ) AS found
        """
        candidates = _column(query, [starts, _MEMBERS_PER_PROBE])
        return Sample(self.among(candidates), members / len(candidates), exact=False)

    @cached_property
    def _candidates(self) -> str:
        if self.match_key:
            group = entrants.find(self.match_key)
            return group.query if group else _NOBODY
        if self.list_id:
            table = f"campaigns_listmember WHERE list_id = {self.list_id:d}"
        elif self.members_of:
            table = f"campaigns_member WHERE campaign_id = {self.members_of:d}"
        else:
            return "SELECT id FROM notifier_recipient"
        return f"SELECT recipient_id AS id FROM {table}"

    @property
    def _people(self) -> str:
        """Return the FROM clause, in which `m` has the key to walk and `r` is the recipient."""
        if self.list_id or self.members_of or self.match_key:
            return f"({self._candidates}) AS m {RECIPIENT}"
        return "notifier_recipient r CROSS JOIN LATERAL (SELECT r.id) AS m"

    def _where(self, first: Sequence[Predicate]) -> Predicate:
        tests = [*first, *self._tests]
        return condition_sql.join("AND", tests) if tests else ("true", [])

    @cached_property
    def _tests(self) -> list[Predicate]:
        start = Start.parse(self.start)
        tests = [condition_sql.to_sql(condition, start) for condition in self.filter]
        for segment in self.segments:
            each = [condition_sql.to_sql(condition, start) for condition in segment["conditions"]]
            sql, parameters = condition_sql.join("AND", each)
            tests.append((f"NOT {sql}" if segment["excluded"] else sql, parameters))
        if self.skipped_zones:
            tests.append(("r.timezone <> ALL(%s)", [self.skipped_zones]))
        if self.excluded_lists:
            tests.append((_NOT_EXCLUDED, [self.excluded_lists]))
        return tests


def _start(campaign: Campaign) -> str | None:
    # A run that goes late is still for the people of its own day.
    moment = campaign.send_at if campaign.run_day else campaign.launched_at or campaign.send_at
    return campaign.local_time or (moment.isoformat() if moment else None)


def _skipped_zones(campaign: Campaign) -> list[str]:
    """Return the zones in which a local-time run was too late when it was made."""
    clock, limit = campaign.local_time, campaign.skips_before
    if not (clock and limit):
        return []
    zones = [zone for zone in local_times.zones() if local_times.instant(clock, zone) < limit]
    return [*zones, ""] if settings.TIME_ZONE in zones else zones


def _rows(query: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return cursor.fetchall()


def _column(query: str, parameters: list[Any]) -> list[int]:
    return [row[0] for row in _rows(query, parameters)]
