"""Django admin: the product's face for support, marketing and on-call."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from unfold.admin import ModelAdmin

from notifier import documents, history, models


class ReadOnly(ModelAdmin):
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(models.Recipient)
class RecipientAdmin(ReadOnly):
    search_fields = ["user_id__exact"]
    readonly_fields = ["deliveries"]

    def deliveries(self, recipient: models.Recipient) -> str:
        records = history.records(recipient, history.latest_ids(recipient, limit=100))
        lines = [line for record in records for line in documents.history_lines(record)]
        item = "<li>{type} by {channel}: {status} ({reason})</li>"
        return format_html("<ul>{}</ul>", format_html_join("", item, lines))


@admin.register(models.Notification)
class NotificationAdmin(ReadOnly):
    exclude = ["data", "fingerprint"]


admin.site.register([models.Account, models.Caller, models.Suppression], ModelAdmin)
admin.site.register(
    [
        models.Address,
        models.ApiKey,
        models.Chunk,
        models.DeadLetter,
        models.Event,
        models.Fanout,
        models.NotificationType,
        models.Pending,
        models.Preference,
        models.Template,
    ],
    ReadOnly,
)
