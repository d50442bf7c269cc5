"""Requests that a type's limits have refused. Many in one country or prefix suggest SMS pumping."""

from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet, Sum
from django.http import HttpRequest

from notifier.admin import front_page, groups, sidebar
from notifier.admin.base import LargeTableAdmin
from notifier.admin.support import search
from notifier.models import RefusedRequests
from notifier.notifications import limits, refused

_SPAN = timedelta(hours=1)
_SHOWN = 8


@admin.register(RefusedRequests)
class RefusedRequestsAdmin(LargeTableAdmin):
    list_display = fields = ["last_at", "type", "per", "country", "prefix", "count"]
    list_select_related = ["type"]
    search_fields = ["prefix"]
    search_help_text = "A whole phone number, or a country such as IN"

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[RefusedRequests], search_term: str
    ) -> tuple[QuerySet[RefusedRequests], bool]:
        if not search_term:
            return queryset, False
        if numbers := search.spellings(search_term):
            return queryset.filter(prefix__in=map(limits.prefix_of, numbers)), False
        return queryset.filter(country=search_term.replace("\0", "").strip().upper()), False


@front_page.panel(
    "Refused by limits in the last hour",
    "admin/on_call/refused.html",
    permission="notifier.view_pending",
    order=15,
)
def _lately(request: HttpRequest) -> dict[str, Any] | None:
    countries = sorted(refused.by_country(_SPAN).items(), key=lambda item: -item[1])
    by_prefix = refused.lately(_SPAN).exclude(prefix="").values_list("country", "prefix")
    prefixes = by_prefix.annotate(total=Sum("count")).order_by("-total")[:_SHOWN]
    return {"countries": countries[:_SHOWN], "prefixes": prefixes} if countries else None


for _group in (groups.ON_CALL, groups.SUPPORT):
    groups.grant(_group, "notifier.view_refusedrequests")
sidebar.add(sidebar.SUPPORT, RefusedRequests, icon="speed", order=40)
