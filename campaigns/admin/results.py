"""The results on a campaign's page: a table for each stage, and a chart of the comparison."""

from typing import Any, NamedTuple

from campaigns.models import Campaign
from campaigns.results import tables
from campaigns.results.sentences import percent
from campaigns.results.statistics import Estimate
from campaigns.results.tables import GroupResult, Table

_HOLDOUT = "Holdout"


class Cell(NamedTuple):
    figure: str
    interval: str
    people: int | None = None


class Bar(NamedTuple):
    """One bar of the chart. Its lengths are percentages of the chart's width."""

    label: str
    mood: str
    cell: Cell | None
    length: float
    low: float
    spread: float


def shown(campaign: Campaign) -> dict[str, Any] | None:
    results = tables.for_campaign(campaign) if campaign.launched_at else None
    if results is None:
        return None
    compared = results.first_wave or Table(results.variants, results.holdout)
    stages = {"": compared}
    if results.rest:
        later = f"The rest, who got “{campaign.chosen_variant}” later"
        stages = {"The first wave": compared, later: results.rest}
    measures = tables.measures(campaign)
    if not (tables.is_opened_in_app(campaign) or any(row.opened for row in results.variants)):
        measures = [measure for measure in measures if measure != "opened"]
    return {
        "summary": results.summary,
        "winner": results.winner,
        "measure": results.measure,
        "measures": measures,
        "has_lift": bool(campaign.goal and campaign.holdout_percent),
        "stages": {title: _lines(campaign, table, measures) for title, table in stages.items()},
        "bars": _bars(compared, results.measure, results.winner) if results.measure else [],
    }


def _lines(campaign: Campaign, table: Table, measures: list[str]) -> list[dict[str, Any]]:
    rows = [*table.variants, table.holdout] if campaign.holdout_percent else table.variants
    return [
        {
            "label": _label(table, row),
            "row": row,
            "cells": {measure: _rate(row, measure) for measure in measures},
            "lift": row.lift and _lift(row.lift),
        }
        for row in rows
    ]


def _label(table: Table, row: GroupResult) -> str:
    return _HOLDOUT if row is table.holdout else row.name or "The message"


def _rate(row: GroupResult, measure: str) -> Cell | None:
    if not (rate := row.rates.get(measure)):
        return None
    interval = f"{percent(rate.low)} to {percent(rate.high)}"
    return Cell(percent(rate.value), interval, row.share(measure).successes)


def _lift(lift: Estimate) -> Cell:
    digits = 2 if lift.high - lift.low < 0.01 else 1
    value, low, high = (f"{100 * each:+.{digits}f}".replace("-", "−") for each in lift)
    return Cell(f"{value} points", f"{low} to {high}")


def _bars(table: Table, measure: str, winner: str | None) -> list[Bar]:
    rated = [(r, rate) for r in [*table.variants, table.holdout] if (rate := r.rates.get(measure))]
    widest = max((rate.high for _, rate in rated), default=1)
    return [
        Bar(
            _label(table, row),
            "quiet" if row is table.holdout else "good" if row.name == winner else "busy",
            _rate(row, measure),
            *(100 * length / widest for length in (rate.value, rate.low, rate.high - rate.low)),
        )
        for row, rate in rated
    ]
