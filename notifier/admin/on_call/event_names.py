"""The names of users' events, and the button that makes room among them."""

from django.contrib import admin
from django.http import HttpRequest

from notifier.admin import groups, sidebar
from notifier.admin.base import ReadOnlyAdmin
from notifier.admin.buttons import button
from notifier.models import EventName

_REMOVE = "notifier.delete_eventname"


@admin.register(EventName)
class EventNameAdmin(ReadOnlyAdmin):
    list_display = ["name", "last_seen"]
    search_fields = ["name"]
    ordering = ["name"]

    @button("Remove", permission=_REMOVE, in_rows=True, in_bulk=True)
    def remove(self, request: HttpRequest, name: EventName) -> str:
        name.delete()
        return "The name no longer counts against the limit. Its events are kept."


groups.grant(groups.ON_CALL, "notifier.view_eventname", _REMOVE)
groups.grant(groups.MARKETING, "notifier.view_eventname")
sidebar.add(sidebar.SETUP, EventName, icon="label", order=30)
