"""Restores of the database. Each stays on the front page until somebody dismisses it."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html_join

from notifier.admin import front_page, groups, sidebar
from notifier.admin.base import ReadOnlyAdmin
from notifier.admin.buttons import button
from notifier.models import Restore
from notifier.restores import reports


@admin.register(Restore)
class RestoreAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "backed_up_at", "held", "dismissed"]
    fields = ["report", "dismissed"]
    ordering = ["-pk"]

    def report(self, restore: Restore) -> str:
        return format_html_join("", "<p>{}</p>", zip(reports.sentences(restore)))

    @button(
        "Dismiss",
        permission="notifier.change_restore",
        when=lambda restore: not restore.dismissed,
        confirm="Have the lost opt-outs been imported again? The notice leaves everyone's front "
        "page, and stays under Records. What is held or paused stays so.",
    )
    def dismiss(self, request: HttpRequest, restore: Restore) -> str:
        Restore.objects.filter(pk=restore.pk).update(dismissed=True)
        return "The notice is dismissed."


@front_page.panel(
    "Restored from a backup",
    "admin/on_call/restores.html",
    permission="notifier.view_restore",
    order=0,
    wide=True,
)
def _notices(request: HttpRequest) -> dict[str, Any] | None:
    pages: Any = admin.site.get_model_admin(Restore)
    notices = [
        {
            "sentences": reports.sentences(restore),
            "held": restore.held,
            "buttons": pages.render_buttons(request, restore),
        }
        for restore in Restore.objects.filter(dismissed=False).order_by("-pk")
    ]
    return {"notices": notices} if notices else None


groups.grant(groups.ON_CALL, "notifier.view_restore", "notifier.change_restore")
sidebar.add(sidebar.RECORDS, Restore, icon="settings_backup_restore")
