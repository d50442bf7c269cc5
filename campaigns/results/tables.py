"""A campaign's results, by variant. They come from counters, and never from a delivery."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from campaigns.models import Action, Campaign, PauseReason
from campaigns.results import sentences, statistics
from campaigns.results.statistics import Estimate, Share
from notifier import channels
from notifier.deliveries import groups
from notifier.fanout import counts
from notifier.fanout.counts import GroupCount

# Without a goal's window to go by, a campaign's results are over this long after its end.
_CLICKS_COME_FOR = timedelta(days=3)


class Engagement(NamedTuple):
    opened: int = 0
    clicked: int = 0
    converted: int = 0


@dataclass(frozen=True)
class GroupResult:
    """The results of a variant, or of the holdout. Every rate is a share of `people`."""

    name: str
    # Those of `opened`, `clicked` and `converted` that are counted for it.
    measures: Sequence[str]
    # Its own holdout's conversions, if it can fairly be compared with one.
    baseline: Share | None = None
    people: int = 0
    sent: int = 0
    opened: int = 0
    clicked: int = 0
    converted: int = 0

    def share(self, measure: str) -> Share:
        return Share(getattr(self, measure), self.people)

    @property
    def rates(self) -> dict[str, Estimate | None]:
        return {measure: statistics.rate(self.share(measure)) for measure in self.measures}

    @property
    def lift(self) -> Estimate | None:
        return self.baseline and statistics.difference(self.share("converted"), self.baseline)


class Table(NamedTuple):
    variants: list[GroupResult]
    holdout: GroupResult


class Results(NamedTuple):
    # Everyone, by what they got.
    variants: list[GroupResult]
    holdout: GroupResult
    measure: str | None
    winner: str | None
    summary: str
    # The same people in two parts, once a variant has been chosen for the rest.
    first_wave: Table | None = None
    rest: Table | None = None


def for_campaign(campaign: Campaign) -> Results | None:
    if not campaign.has_results:
        return None
    totals, names = (
        _counts(campaign),
        [template_version.variant for template_version in campaign.template_versions],
    )
    by_name = {name: totals[group] for group, name in enumerate(names, groups.FIRST)}
    compared = _table(campaign, by_name, totals[groups.HOLDOUT])
    findings = _findings(campaign, compared)
    if not (chosen := campaign.chosen_variant):
        return Results(compared.variants, compared.holdout, *findings)
    rest = _table(campaign, {chosen: totals[groups.REST]}, totals[groups.REST_HOLDOUT])
    by_name[chosen] = by_name[chosen] + totals[groups.REST]
    held_out = totals[groups.HOLDOUT] + totals[groups.REST_HOLDOUT]
    everyone = _table(campaign, by_name, held_out, is_fair=False)
    return Results(everyone.variants, everyone.holdout, *findings, compared, rest)


def measures(campaign: Campaign) -> list[str]:
    """Return what is counted for a campaign, such as `clicked`."""
    return ["opened", "clicked"] * campaign.track + ["converted"] * bool(campaign.goal)


def is_opened_in_app(campaign: Campaign) -> bool:
    """Return whether opens can be counted. Only an app reports them, since mail has no pixel."""
    return channels.spec_for(campaign.channel).address_kind not in channels.ONE_PER_PERSON


def _comparison_sent_by(campaign: Campaign) -> datetime | None:
    """Return when the last of the compared people had their turn, or None if more are to come."""
    if campaign.pause_reason == PauseReason.FIRST_WAVE:
        return campaign.paused_at
    if campaign.chosen_variant:
        approval = campaign.actions.get(kind=Action.Kind.APPROVED)
        return campaign.actions.filter(kind=Action.Kind.PAUSED, pk__lt=approval.pk).latest("pk").at
    return campaign.ended_at


def _counts(campaign: Campaign) -> Mapping[int, Counter[str]]:
    totals = defaultdict[int, Counter[str]](Counter)
    for group, did in engagement_by_group(campaign).items():
        totals[group].update(did._asdict())
    for group, count in (campaign.group_totals or counts.by_group(campaign.send_id)).items():
        totals[int(group)].update(GroupCount(*count)._asdict())
    return totals


def _table(
    campaign: Campaign,
    by_name: Mapping[str, Counter[str]],
    held_out: Counter[str],
    *,
    is_fair: bool = True,
) -> Table:
    holdout = GroupResult("", ["converted"] * bool(campaign.goal), None, **held_out)
    baseline = holdout.share("converted") if is_fair and campaign.goal else None
    rows = [
        GroupResult(name, measures(campaign), baseline, **count) for name, count in by_name.items()
    ]
    return Table(rows, holdout)


def _findings(campaign: Campaign, table: Table) -> tuple[str | None, str | None, str]:
    """Return what the variants are compared by, the winner, and the summary."""
    if campaign.goal:
        measure, lasts = "converted", timedelta(seconds=campaign.goal.seconds)
    elif campaign.track:
        measure = "opened" if is_opened_in_app(campaign) else "clicked"
        lasts = _CLICKS_COME_FOR
    else:
        return None, None, sentences.NOTHING_MEASURED
    sent_by = _comparison_sent_by(campaign)
    is_over = sent_by is not None and sent_by + lasts < timezone.now()
    shares = {row.name: row.share(measure) for row in table.variants}
    said = [sentences.on_variants(shares, measure, is_over=is_over)] if len(shares) > 1 else []
    if campaign.goal and campaign.holdout_percent:
        sent, holdout = statistics.pooled(shares.values()), table.holdout.share(measure)
        said.append(sentences.on_lift(sent, holdout, is_over=is_over))
    return measure, statistics.winner(shares), " ".join(said)


def engagement_by_group(campaign: Campaign) -> dict[int, Engagement]:
    """Return each group's counts, in which a person counts once. A group with none is left out."""
    rows = campaign.tallies.values_list("group", *Engagement._fields)
    return {group: Engagement(*people) for group, *people in rows}
