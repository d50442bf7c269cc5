"""Notification types, their templates, and the earlier versions of those."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils.text import get_text_list

from notifier.admin import action_log, display, groups, previews, sidebar, stalls
from notifier.admin.automations import trigger_form
from notifier.admin.base import Admin, LargeTableAdmin
from notifier.admin.buttons import Caveat, button
from notifier.admin.on_call import type_digest
from notifier.admin.on_call.layouts import restore_question
from notifier.admin.on_call.type_form import TypeForm
from notifier.admin.on_call.type_options import LabelsField, LimitsField
from notifier.codes import Channel, Priority
from notifier.errors import Refusal
from notifier.models import NotificationType, TemplateVersion
from notifier.notifications import stopping
from notifier.templating import notification_types, template_versions

_PERMISSION = "notifier.change_notificationtype"
_VERSIONS_SHOWN = 30

# Staff who may only view get these tabs in words, where Django would show JSON.
_AS_TEXT = {
    "Trigger": ["trigger_text"],
    "Digest": ["digest_text"],
    "Limits": ["limits_text"],
    "Preference page": ["labels_text", "hidden"],
}


@admin.register(NotificationType)
class TypeAdmin(Admin):
    form = TypeForm
    change_form_template = "admin/on_call/type.html"
    list_display = ["key", "state", "priority", "by", "lifetime", "rules", "template_version"]
    list_select_related = ["template_version"]
    search_fields = ["key"]
    sortable_by = ()
    ordering = ["priority", "key"]
    fieldsets = [
        (None, {"fields": [("key", "priority"), ("channels", "channel_mode")]}),
        ("Wording", {"fields": ["templates"], "classes": ["tab"]}),
        (
            "Delivery",
            {
                "classes": ["tab"],
                "fields": [
                    *["ttl_seconds", "max_attempts", "retry_seconds", "on_unknown"],
                    *["fallback_channel", "fallback_after_seconds"],
                ],
            },
        ),
        (
            "Consent and privacy",
            {
                "classes": ["tab"],
                "fields": [
                    *["category", "mandatory", "default_enabled", "secret"],
                    *["cap_count", "cap_seconds", "quiet_hours"],
                ],
            },
        ),
        ("Trigger", {"fields": trigger_form.FIELDS, "classes": ["tab"]}),
        ("Digest", {"fields": list(type_digest.FIELDS), "classes": ["tab"]}),
        ("Limits", {"fields": ["limits"], "classes": ["tab"]}),
        ("Preference page", {"fields": ["labels", "hidden"], "classes": ["tab"]}),
    ]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["key"] if obj else []

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            shown = [tab for tab in self.fieldsets if tab[0] not in {"Wording", *_AS_TEXT}]
            return shown + [(tab, {"fields": f, "classes": ["tab"]}) for tab, f in _AS_TEXT.items()]
        return self.fieldsets

    @admin.display(description="Trigger")
    def trigger_text(self, type: NotificationType) -> str:
        return trigger_form.describe(type)

    @admin.display(description="Digest")
    def digest_text(self, type: NotificationType) -> str:
        return type_digest.describe(type.digest)

    @admin.display(description="Limits")
    def limits_text(self, type: NotificationType) -> str:
        return LimitsField().prepare_value(type.limits)

    @admin.display(description="Labels")
    def labels_text(self, type: NotificationType) -> str:
        return LabelsField().prepare_value(type.labels)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"priority": Priority.TRANSACTIONAL, **notification_types.DEFAULTS}

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # History and preferences refer to it. Pause it instead.
        return False

    def save_model(
        self, request: HttpRequest, obj: NotificationType, form: TypeForm, change: bool
    ) -> None:
        given = form.cleaned_data | {"key": obj.key}
        obj.pk = notification_types.save(**given, author=action_log.actor(request)).pk

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        if type := context.get("original"):
            context["versions"] = type.versions.order_by("-id")[:_VERSIONS_SHOWN]
        return super().render_change_form(request, context, *args, **kwargs)

    def state(self, type: NotificationType) -> str:
        return display.badge("Paused", "warn") if type.paused else display.badge("Active", "good")

    @admin.display(description="Channels")
    def by(self, type: NotificationType) -> str:
        joint = "or" if type.channel_mode == NotificationType.ChannelMode.FIRST else "and"
        then = f", then {type.get_fallback_channel_display()}" if type.fallback_channel else ""
        return f"{get_text_list([Channel(c).label for c in type.channels], joint)}{then}"

    def lifetime(self, type: NotificationType) -> str:
        return display.duration(type.ttl_seconds)

    def rules(self, type: NotificationType) -> str:
        rules = {"mandatory": type.mandatory, "secret": type.secret, "capped": type.cap_count}
        rules |= {"digest": bool(type.digest), "triggered": bool(type.trigger)}
        return ", ".join(rule for rule, holds in rules.items() if holds).capitalize()

    @button(
        "Pause",
        permission=_PERMISSION,
        when=lambda type: not type.paused,
        confirm="Nothing of this type goes out until you resume it. Callers can still send it: "
        "their notifications wait, and expire if their lifetime runs out.",
        tone="danger",
        in_rows=True,
    )
    def pause(self, request: HttpRequest, type: NotificationType) -> str:
        stopping.set_type_paused(type, True, author=action_log.actor(request))
        return f"{type} is paused."

    @button("Resume", permission=_PERMISSION, when=lambda type: type.paused, in_rows=True)
    def resume(self, request: HttpRequest, type: NotificationType) -> str:
        stopping.set_type_paused(type, False, author=action_log.actor(request))
        type.paused = False
        if causes := stalls.causes(type, type.channels):
            return Caveat(" ".join([f"{type} is resumed, but may have to wait.", *causes]))
        return f"{type} is going out again."


def _why_not_restorable(template_version: Any) -> str:
    templates = template_versions.as_templates(template_version)
    try:
        notification_types.check_replacement(template_version.type, templates)
    except Refusal as refusal:
        return refusal.detail
    return ""


@admin.register(TemplateVersion)
class TemplateVersionAdmin(LargeTableAdmin):
    list_display = ["__str__", "type", "author", "created_at"]
    list_filter = ["type"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[TemplateVersion]:
        # A campaign's wording is shown on the campaign's page.
        return super().get_queryset(request).filter(type__isnull=False)

    def change_view(
        self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        template_version = self.subject(request, object_id)
        return self.page(
            request,
            "admin/on_call/template_version.html",
            title=f"{template_version.type}, version {template_version.version}",
            original=template_version,
            buttons=self.render_buttons(request, template_version),
            obstacle=_why_not_restorable(template_version),
            templates=[
                (template, previews.of_source(template.parts))
                for template in template_version.templates.order_by("id")
            ],
        )

    def lock(self, template_version: Any) -> Any:
        # A version never changes. Which one is in use does.
        template_version.type = NotificationType.objects.select_for_update(no_key=True).get(
            pk=template_version.type_id
        )
        return template_version

    @button(
        "Restore this version",
        permission=_PERMISSION,
        when=lambda template_version: (
            template_version.type.template_version_id != template_version.pk
            and not _why_not_restorable(template_version)
        ),
        confirm=lambda template_version: restore_question(
            template_version.type.template_version.version
        ),
    )
    def restore(self, request: HttpRequest, template_version: Any) -> str:
        templates, author = (
            template_versions.as_templates(template_version),
            action_log.actor(request),
        )
        restored = notification_types.replace_templates(
            template_version.type, templates, author=author
        )
        return f"{template_version.type} has this wording again, as version {restored.version}."


groups.grant(
    groups.ON_CALL,
    "notifier.view_notificationtype",
    "notifier.add_notificationtype",
    "notifier.view_templateversion",
    _PERMISSION,
)
sidebar.add(
    sidebar.SETUP, NotificationType, icon="edit_note", title="Types and templates", order=10
)
