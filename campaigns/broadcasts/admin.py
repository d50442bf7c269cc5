"""Broadcasts, which on-call can watch and cancel."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from campaigns.broadcasts import finding, progress
from campaigns.broadcasts.progress import State
from campaigns.models import Broadcast
from notifier.admin import display, groups, sidebar
from notifier.admin.base import LargeTableAdmin
from notifier.admin.buttons import button
from notifier.notifications import stopping

_MOODS: dict[State, display.Mood] = {
    State.RUNNING: "busy",
    State.FINISHED: "good",
    State.EXPIRED: "warn",
    State.CANCELLED: "quiet",
}


@admin.register(Broadcast)
class BroadcastAdmin(LargeTableAdmin):
    list_display = ["id_for_callers", "__str__", "caller", "state", "accepted_at"]
    list_display_links = ["id_for_callers", "__str__"]
    fields = [
        *["id_for_callers", "state", "people", "caller", "idempotency_key", "topics"],
        *["accepted_at", "expires_at"],
    ]
    search_fields = ["pk"]
    search_help_text = "Its id; or a topic, list or type among the latest"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Broadcast]:
        related = ["caller", "notification__type", "notification__fanouts"]
        return super().get_queryset(request).prefetch_related(*related)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Broadcast], search_term: str
    ) -> tuple[QuerySet[Broadcast], bool]:
        if word := search_term.strip():
            by_id = finding.with_ids([word])
            found = by_id if by_id.exists() else finding.search(word)
            queryset = queryset.filter(pk__in=list(found.values_list("pk", flat=True)))
        return queryset, False

    @button(
        "Cancel",
        permission="campaigns.cancel_broadcast",
        when=lambda broadcast: progress.state(broadcast) == State.RUNNING,
        confirm="Nobody else gets it, and it cannot be started again.",
        tone="danger",
        in_rows=True,
    )
    def cancel(self, request: HttpRequest, broadcast: Broadcast) -> str:
        stopping.cancel(broadcast.notification)
        return "Cancelled. Only calls that are under way will complete."

    @button(
        "Withdraw",
        permission="campaigns.cancel_broadcast",
        when=lambda broadcast: stopping.can_be_withdrawn(broadcast.notification),
        confirm="It leaves every inbox, and nobody else gets it. This cannot be undone.",
        tone="danger",
    )
    def withdraw(self, request: HttpRequest, broadcast: Broadcast) -> str:
        stopping.withdraw(broadcast.notification)
        return "Withdrawn from every inbox."

    @admin.display(description="Id")
    def id_for_callers(self, broadcast: Broadcast) -> str:
        return broadcast.public_id

    def state(self, broadcast: Broadcast) -> str:
        state = progress.state(broadcast)
        return display.badge(state.label, _MOODS[state])

    def people(self, broadcast: Broadcast) -> str:
        counted = progress.counts_by_channel(broadcast).items()
        return display.facts(
            {str(channel.label): display.people(each) for channel, each in counted}
        )

    def accepted_at(self, broadcast: Broadcast) -> str:
        return display.when(broadcast.notification.created_at, seconds=True)

    def expires_at(self, broadcast: Broadcast) -> str:
        return display.when(broadcast.notification.expires_at, seconds=True)


groups.grant(groups.ON_CALL, "campaigns.view_broadcast", "campaigns.cancel_broadcast")
sidebar.add(sidebar.ON_CALL, Broadcast, icon="podcasts", order=31)
