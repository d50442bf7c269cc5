"""Read-only pages for the internal tables. They are searched by person, where an index allows."""

from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django_celery_beat import admin as beat_admin

from notifier import models
from notifier.admin import groups, sidebar
from notifier.admin.base import LargeTableAdmin, ReadOnlyAdmin
from notifier.admin.support import search
from notifier.models.callbacks import Callback


class ByPerson(LargeTableAdmin):
    search_fields = ["recipient_id"]
    search_help_text = "User id, email address or phone number"

    def get_list_select_related(self, request: HttpRequest) -> list[str]:
        return ["recipient"] if "recipient" in self.list_display else []

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if not search_term:
            return queryset, False
        people = [hit.recipient.pk for hit in search.find(search_term)]
        # Fetched unsorted first, or the planner may walk the whole table in key order.
        theirs = self.model.objects.filter(recipient_id__in=people).values_list("pk", flat=True)
        return queryset.filter(pk__in=list(theirs)), False


@admin.register(models.Address)
class AddressAdmin(ByPerson):
    list_display = ["value", "recipient", "kind", "state", "verified", "registered_at"]


@admin.register(models.Preference)
class PreferenceAdmin(ByPerson):
    list_display = ["type_key", "recipient", "channel", "enabled", "changed_at"]


@admin.register(models.PreferenceChange)
class PreferenceChangeAdmin(ByPerson):
    list_display = [*PreferenceAdmin.list_display, "source"]


@admin.register(models.HashedPreference)
class HashedPreferenceAdmin(LargeTableAdmin):
    list_display = ["__str__", "digest", "changed_at"]


@admin.register(models.Block)
class BlockAdmin(ByPerson):
    list_display = ["__str__", "recipient", "reason", "until", "source"]


@admin.register(models.ConsentChange)
class ConsentChangeAdmin(LargeTableAdmin):
    list_display = ["at", "kind", "channel", "type_key", "enabled", "source", "cause"]


@admin.register(models.DeliveryEvent)
class DeliveryEventAdmin(ByPerson):
    list_display = ["created_at", "kind", "channel", "account", "status", "reason", "detail"]


@admin.register(models.ProviderMessage)
class ProviderMessageAdmin(ByPerson):
    list_display = ["message_id", "channel", "attempt", "created_at"]


@admin.register(models.Engagement)
class EngagementAdmin(ByPerson):
    list_display = ["at", "kind", "notification_id", "counted"]


@admin.register(models.UserEvent)
class UserEventAdmin(ByPerson):
    list_display = ["name", "at", "created_at", "compared"]


@admin.register(models.Pending)
class PendingAdmin(LargeTableAdmin):
    list_display = ["__str__", "kind", "due_at", "parked", "lease_id"]


@admin.register(models.Chunk)
class ChunkAdmin(LargeTableAdmin):
    list_display = ["__str__", "fanout", "state", "size", "sent", "failed", "skipped", "worked_at"]
    exclude = ["members"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Chunk]:
        return super().get_queryset(request).defer("members")


@admin.register(models.Lease)
class LeaseAdmin(LargeTableAdmin):
    list_display = ["__str__", "expires_at"]


@admin.register(models.Template)
class TemplateAdmin(LargeTableAdmin):
    list_display = ["__str__", "type", "template_version"]
    list_select_related = ["template_version__type"]

    def type(self, template: models.Template) -> str:
        return str(template.template_version.type or "A campaign's own")


@admin.register(Callback)
class CallbackAdmin(LargeTableAdmin):
    list_display = ["__str__", "caller", "attempts", "created_at", "due_at"]


class PeriodicTaskAdmin(ReadOnlyAdmin):
    list_display = fields = ["name", "task", "interval", "enabled", "last_run_at"]
    list_select_related = ["interval"]


# The schedule comes from code, and a slip here would stop the tick.
admin.site.unregister(
    filter(admin.site.is_registered, apps.get_app_config("django_celery_beat").get_models())
)
admin.site.register(beat_admin.PeriodicTask, PeriodicTaskAdmin)


@admin.register(models.DatabaseState)
class DatabaseStateAdmin(ReadOnlyAdmin):
    list_display = ["tick", "ticked_at", "identity"]


groups.grant(
    groups.ON_CALL,
    "notifier.view_pending",
    "notifier.view_chunk",
    "notifier.view_lease",
    "notifier.view_callback",
    "django_celery_beat.view_periodictask",
)
for _model, _icon in {
    models.Address: "alternate_email",
    models.Preference: "toggle_on",
    models.PreferenceChange: "manage_history",
    models.HashedPreference: "unsubscribe",
    models.Block: "block",
    models.ConsentChange: "rss_feed",
    models.DeliveryEvent: "receipt_long",
    models.ProviderMessage: "tag",
    models.Engagement: "ads_click",
    models.UserEvent: "shopping_cart",
    models.Template: "article",
    models.Pending: "hourglass_empty",
    models.Chunk: "grid_view",
    models.Lease: "lock_clock",
    models.DatabaseState: "database",
    Callback: "webhook",
    beat_admin.PeriodicTask: "schedule",
}.items():
    sidebar.add(sidebar.RECORDS, _model, icon=_icon)
