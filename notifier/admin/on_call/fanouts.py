"""Fan-outs and their progress."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest
from django.utils import timezone

from notifier.admin import display, front_page, groups, origins, sidebar, stalls
from notifier.admin.base import LargeTableAdmin
from notifier.codes import FanoutState
from notifier.fanout import counts
from notifier.models import Fanout

_SHOWN = 8
_MOODS: dict[int, display.Mood] = {
    FanoutState.RUNNING: "busy",
    FanoutState.FINISHED: "good",
    FanoutState.EXPIRED: "warn",
}


def _badge(fanout: Fanout) -> str:
    notification = fanout.notification
    if fanout.state == FanoutState.RUNNING and (notification.paused or notification.type.paused):
        return display.badge("Paused", "warn")
    is_due = fanout.state == FanoutState.RUNNING and fanout.starts_at <= timezone.now()
    if fanout.state == FanoutState.RUNNING and not is_due:
        return display.badge("Scheduled")
    if is_due and fanout.budget == 0:
        return display.badge("Waiting for approval", "warn")
    if is_due and (causes := stalls.causes(notification.type, [fanout.channel])):
        return display.two_lines(display.badge("Held up", "warn"), " ".join(causes))
    return display.badge(fanout.get_state_display(), _MOODS.get(fanout.state, "quiet"))


def _bar(people: counts.Counts) -> str:
    return display.bar(
        people.audience,
        (people.sent, "good"),
        (people.unknown, "warn"),
        (people.failed, "bad"),
        (people.skipped + people.not_reached, "quiet"),
    )


@admin.register(Fanout)
class FanoutAdmin(LargeTableAdmin):
    list_display = ["__str__", "type", "origin", "standing", "queue", "planned_size", "starts_at"]
    list_filter = ["state"]
    fields = [
        *["type", "origin", "standing", "people", "queue", "starts_at", "window_seconds", "rate"],
        *["budget", "closed_at"],
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Fanout]:
        return super().get_queryset(request).prefetch_related("notification__type")

    def type(self, fanout: Fanout) -> str:
        return fanout.notification.type.key

    def origin(self, fanout: Fanout) -> str:
        return ", ".join(map(str, (fanout.notification.origin or {}).values()))

    @admin.display(description="State")
    def standing(self, fanout: Fanout) -> str:
        return _badge(fanout)

    def people(self, fanout: Fanout) -> str:
        return display.people(counts.total([fanout.pk]))


@front_page.panel(
    "Running fan-outs", "admin/on_call/fanouts.html", permission="notifier.view_fanout", order=40
)
def _running(request: HttpRequest) -> dict[str, Any]:
    started = Fanout.objects.filter(closed_at=None, starts_at__lte=Now()).order_by("-starts_at")
    fanouts = list(started.prefetch_related("notification__type")[: _SHOWN + 1])
    titles = origins.titles(fanout.notification for fanout in fanouts)
    rows = [
        {
            "link": display.link(fanout, titles.get(fanout.notification_id)),
            "queue": fanout.queue,
            "badge": _badge(fanout),
            "people": (people := counts.total([fanout.pk])),
            "bar": _bar(people),
        }
        for fanout in fanouts[:_SHOWN]
    ]
    return {"rows": rows, "there_are_more": len(fanouts) > _SHOWN}


groups.grant(groups.ON_CALL, "notifier.view_fanout")
sidebar.add(sidebar.ON_CALL, Fanout, icon="call_split", order=30)
