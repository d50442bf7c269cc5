"""Restores of the database. Each stays on the front page until marketing is released."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html_join

from notifier.admin import action_log, front_page, groups, sidebar
from notifier.admin.base import ReadOnlyAdmin
from notifier.admin.buttons import button
from notifier.errors import Conflict
from notifier.models import Restore
from notifier.notifications import stopping
from notifier.restores import reports


@admin.register(Restore)
class RestoreAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "backed_up_at", "held", "released"]
    fields = ["report", "released"]
    ordering = ["-pk"]

    def report(self, restore: Restore) -> str:
        return format_html_join("", "<p>{}</p>", zip(reports.sentences(restore)))

    @button(
        "Release marketing",
        permission="notifier.change_restore",
        when=lambda restore: not restore.released,
        confirm="Are all the lost opt-outs and blocks back? Marketing that has waited goes at "
        "once, and the notice moves from the front page to Records. Paused campaigns and messages "
        "that are held as unknown stay so.",
        tone="primary",
    )
    def release(self, request: HttpRequest, restore: Restore) -> str:
        # A stale page must not release a later restore, which its reader has not seen.
        if restore.released:
            raise Conflict("released", "This restore has been released already.")
        stopping.release_marketing(author=action_log.actor(request))
        return "Marketing is released. Resume each paused campaign that should go on."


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
        for restore in Restore.objects.filter(released=False).order_by("-pk")
    ]
    return {"notices": notices} if notices else None


groups.grant(groups.ON_CALL, "notifier.view_restore", "notifier.change_restore")
sidebar.add(sidebar.RECORDS, Restore, icon="settings_backup_restore")
