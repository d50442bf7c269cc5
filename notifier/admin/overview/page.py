"""The overview's page and its download. Both take the query of `GET /stats`."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, path
from rest_framework.exceptions import ValidationError

from notifier.admin import groups, sidebar
from notifier.admin.base import ReadOnlyAdmin
from notifier.admin.overview import charts, download, related, tables
from notifier.admin.overview.links import Links
from notifier.api import problems, stats
from notifier.codes import Channel, Metric
from notifier.errors import Refusal
from notifier.models import DailyCount
from notifier.stats import backfill, reports
from notifier.stats.reports import DIMENSIONS, Report, Selection

_PERIODS = {"7 days": 7, "30 days": 30, "90 days": 90, "A year": 365}
_GROUPINGS = {"All three": DIMENSIONS, **{name.capitalize(): (name,) for name in DIMENSIONS}}


class _Option(NamedTuple):
    label: str
    value: str
    is_chosen: bool


@admin.register(DailyCount)
class OverviewAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(partial(self._answer, download.as_csv))
        return [path("download/", view, name=self._url_name("download")), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: object = None) -> HttpResponse:
        return self._answer(partial(self._show, request), request)

    def _answer(
        self, view: Callable[[Selection, list[str]], HttpResponse], request: HttpRequest
    ) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            selection, by = stats.read_query(request.GET)
            return view(selection, by or list(DIMENSIONS))
        except (Refusal, ValidationError) as error:
            messages.error(request, f"That cannot be shown. {problems.describe(error)['detail']}")
            return HttpResponseRedirect(self.url("changelist"))

    def _show(self, request: HttpRequest, selection: Selection, by: list[str]) -> HttpResponse:
        links = Links(selection, tuple(by))
        report, days = Report(selection, DIMENSIONS), Report(selection, ["day"]).rows(["day"])
        total = report.total()
        uncounted = backfill.incomplete_through()
        return self.page(
            request,
            "admin/overview.html",
            title="Overview",
            selection=selection,
            by=by,
            filters=_filters(selection),
            periods=_periods(links),
            groupings=_groupings(links),
            download=self.url("download") + links.to(),
            uncounted=uncounted if uncounted and uncounted >= selection.first else None,
            total=total,
            has_opt_outs=total.counts[Metric.OPT_OUTS] > 0,
            totals=tables.totals(total),
            days_over_limit=[
                (row, links.to("table", first=row.day, last=row.day))
                for row in days
                if row.has_too_many_complaints
            ],
            charts=charts.by_day(days, links),
            columns=tables.COLUMNS,
            lines=tables.lines(report.rows(by), links),
            reasons=tables.reasons(report.rows(DIMENSIONS), links),
            sends=related.sends(request, selection),
            pages=related.pages(request, selection),
        )


def _periods(links: Links) -> list[_Option]:
    today = stats.today()
    firsts = {label: today - timedelta(days - 1) for label, days in _PERIODS.items()}
    return [
        _Option(label, links.to(first=first, last=today), (first, today) == links.selection.range)
        for label, first in firsts.items()
    ]


def _groupings(links: Links) -> list[_Option]:
    return [
        _Option(label, links._replace(by=by).to("table"), by == links.by)
        for label, by in _GROUPINGS.items()
    ]


def _filters(selection: Selection) -> dict[str, list[_Option]]:
    return {
        dimension: [
            _Option(
                tables.label(name),
                name.code if isinstance(name, Channel) else name,
                name == getattr(selection, dimension),
            )
            for name in sorted(names.values())
        ]
        for dimension, names in reports.names().items()
    }


for _group in (groups.MARKETING, groups.ON_CALL):
    groups.grant(_group, "notifier.view_dailycount")
sidebar.add(sidebar.TOP, DailyCount, icon="monitoring")
