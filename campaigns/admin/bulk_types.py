"""Lets marketing pause a whole bulk type, and no other."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from campaigns.models import BulkType
from notifier.admin import action_log, base, display, groups, sidebar
from notifier.admin.buttons import button
from notifier.codes import Priority
from notifier.notifications import stopping

_PAUSE = "campaigns.pause_bulktype"


@admin.register(BulkType)
class BulkTypeAdmin(base.ReadOnlyAdmin):
    list_display = fields = ["key", "category", "state", "frequency_cap", "lifetime"]
    readonly_fields = ["state", "frequency_cap", "lifetime"]
    ordering = ["key"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(priority=Priority.BULK)

    @button("Pause", permission=_PAUSE, when=lambda type: not type.paused, in_rows=True)
    def pause(self, request: HttpRequest, type: BulkType) -> str:
        stopping.set_type_paused(type, True, author=action_log.actor(request))
        return f"Everything of the type {type} now waits, until you resume it or it expires."

    @button(
        "Resume", permission=_PAUSE, when=lambda type: type.paused, in_rows=True, tone="primary"
    )
    def resume(self, request: HttpRequest, type: BulkType) -> str:
        stopping.set_type_paused(type, False, author=action_log.actor(request))
        return f"The type {type} is no longer paused."

    def state(self, type: BulkType) -> str:
        return display.badge("Paused", "warn") if type.paused else display.badge("Not paused")

    def frequency_cap(self, type: BulkType) -> str:
        if not (type.cap_count and type.cap_seconds):
            return "None"
        return f"{type.cap_count} a person in {display.duration(type.cap_seconds)}"

    def lifetime(self, type: BulkType) -> str:
        return display.duration(type.ttl_seconds)


groups.grant(groups.MARKETING, "campaigns.view_bulktype", _PAUSE)
sidebar.add(sidebar.MARKETING, BulkType, icon="pause_circle", order=80)
