"""The sends and the lists behind the overview's figures, as far as the user may open them."""

from collections import defaultdict
from datetime import date
from typing import NamedTuple

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlencode

from notifier.admin import display, origins
from notifier.codes import NotificationKind
from notifier.models import Account, DeadLetter, Notification, NotificationType, Suppression
from notifier.notifications import audiences
from notifier.stats.reports import Selection

_SENDS_SHOWN = 8


class Send(NamedTuple):
    day: date
    title: str
    # Empty if the user may not open it.
    url: str


def sends(request: HttpRequest, selection: Selection) -> list[Send]:
    """Return the latest campaigns and matches that the selection covers."""
    found = Notification.objects.filter(
        audiences.APPS_OWN, kind=NotificationKind.AUDIENCE, day__range=selection.range
    )
    if selection.type:
        found = found.filter(type__key=selection.type)
    if selection.channel:
        found = found.filter(channels__contains=[selection.channel])
    # They are sorted here, or the planner may walk the whole table in key order.
    rows = sorted(found.values_list("day", "pk", "origin"))
    days = {(key, str(id)): day for day, _, origin in rows for key, id in (origin or {}).items()}
    ids = defaultdict(list)
    for key, id in sorted(days, key=days.__getitem__)[-_SENDS_SHOWN:]:
        ids[key].append(id)
    latest = [
        Send(days[key, id], origins.title(key, subject), _page_of(request, subject))
        for key in ids
        for id, subject in origins.find(key, ids[key]).items()
    ]
    return sorted(latest, reverse=True)


def pages(request: HttpRequest, selection: Selection) -> list[tuple[str, str]]:
    """Return the title and the URL of each page that says more about the selection."""
    narrowed = {"type": selection.type, "channel__exact": selection.channel}
    query = urlencode({name: value for name, value in narrowed.items() if value})
    found = [
        (title, reverse(f"admin:notifier_{model._meta.model_name}_changelist") + suffix)
        for title, model, suffix in [
            ("Dead letters", DeadLetter, f"?{query}".removesuffix("?")),
            ("Suppressed addresses", Suppression, ""),
        ]
        if _may_view(request, model)
    ]
    types = NotificationType.objects.filter(key=selection.type or "")
    for subject in [*types, *Account.objects.filter(name=selection.account or "")]:
        if url := _page_of(request, subject):
            found.append((f"The {subject._meta.verbose_name} {subject}", url))
    return found


def _page_of(request: HttpRequest, subject: Model) -> str:
    return display.page_of(type(subject), subject.pk) if _may_view(request, type(subject)) else ""


def _may_view(request: HttpRequest, model: type[Model]) -> bool:
    return admin.site.get_model_admin(model).has_view_or_change_permission(request)
