"""A repeating campaign's runs on its page, and the filter that finds it among them."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from campaigns.admin import page_context
from campaigns.models import Campaign, State
from campaigns.sending import progress
from campaigns.targeting import repeats
from notifier.admin import display

_MOST_RUNS = 30


class RepeatFilter(admin.SimpleListFilter):
    title = parameter_name = "repeat"
    _KINDS = {
        "series": ("Repeating campaigns", Q(repeat__isnull=False)),
        "runs": ("Their runs", Q(series__isnull=False)),
        "once": ("One-off campaigns", Q(repeat__isnull=True, series__isnull=True)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(kind, label) for kind, (label, _) in self._KINDS.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        kind = self._KINDS.get(self.value() or "")
        return queryset.filter(kind[1]) if kind else queryset


def context(series: Campaign) -> dict[str, Any]:
    if not series.repeat:
        return {}
    runs = list(series.runs.select_related("type").order_by("-run_day")[:_MOST_RUNS])
    counts = progress.at_a_glance(runs)
    rows = [
        {
            "link": display.link(run, f"{run.run_day:%a} {repeats.name_day(run.run_day)}"),
            "badge": page_context.state_badge(run),
            "sent": page_context.sent_so_far(run, counts[run.pk]),
        }
        for run in runs
        if run.run_day
    ]
    return {"runs": rows, "next_run": next_run(series)}


def next_run(series: Campaign) -> str | None:
    day = next(repeats.upcoming_days(series), None) if series.state != State.PAUSED else None
    return page_context.start(repeats.on_day(series, day)) if day else None
