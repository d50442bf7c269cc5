"""Searches and filters the dead letters."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from notifier.admin import origins
from notifier.admin.support import search
from notifier.codes import Status
from notifier.delivery_keys import read_reference
from notifier.models import DeadLetter, Notification, NotificationType
from notifier.notifications import audiences

HELP = (
    "User id, address, notification id, Message-ID or reference; or a match, campaign or broadcast"
)
_SENDS_SEARCHED = 2000


class OutcomeFilter(admin.SimpleListFilter):
    title = parameter_name = "outcome"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(status.code, status.label) for status in (Status.FAILED, Status.UNKNOWN)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        status = {"failed": Status.FAILED, "unknown": Status.UNKNOWN}.get(self.value() or "")
        return queryset.filter(status=status) if status else queryset


class TypeFilter(admin.SimpleListFilter):
    title = parameter_name = "type"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list(NotificationType.objects.order_by("key").values_list("key", "key"))

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(type_key=self.value()) if self.value() else queryset


def matching(typed: str) -> Q:
    text = typed.strip()
    found = Q(notification_id__in=_sent_by(text))
    if located := read_reference(text.lstrip("<").partition("@")[0].lower()):
        found |= Q(**DeadLetter.columns(located[0]))
    for hit in search.find(text):
        narrower = {"notification_id": hit.notification} if hit.notification else {}
        found |= Q(recipient_id=hit.recipient.pk, **narrower)
    return found


def _sent_by(text: str) -> list[int]:
    """Return the notifications of the origins with this id, or with this in their name."""
    requested = [pk for o, subject in origins.named(text) for pk in o.requested_sends(subject)]
    # They are sorted here, or the planner may walk the whole table in key order.
    own = sorted(Notification.objects.filter(audiences.APPS_OWN).values_list("pk", flat=True))
    latest = own[-_SENDS_SEARCHED:] + requested
    sends = Notification.objects.filter(pk__in=latest).only("kind", "origin")
    titles = origins.titles(sends)
    return [
        send.pk
        for send in sends
        if text in map(str, (send.origin or {}).values())
        or text.casefold() in titles.get(send.pk, "").casefold()
    ]
