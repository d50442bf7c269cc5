"""The layouts that templates share, and their earlier versions."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.safestring import SafeString

from notifier.admin import action_log, groups, live_preview, previews, sidebar, theme
from notifier.admin.base import Admin, LargeTableAdmin
from notifier.admin.buttons import Question, button
from notifier.errors import Refusal
from notifier.models.types import Layout, LayoutVersion
from notifier.templating import layout_changes, layouts
from notifier.templating.rendering import TemplateFault

_PERMISSION = "notifier.change_layout"
_VERSIONS_SHOWN = 30


class LayoutForm(theme.ModelForm):
    source = forms.CharField(
        strip=False,
        max_length=layout_changes.MAX_CHARACTERS,
        widget=forms.Textarea({"rows": 20, "class": "n-code"}),
        help_text="Mark where a template's own text goes with {% block content %}{% endblock %}.",
    )

    class Meta:
        model = Layout
        fields = ["key", "source"]
        help_texts = {"key": 'Templates use it with {% extends "key" %}. It cannot be changed.'}

    def clean_source(self) -> str:
        # A browser sends every line break as \r\n.
        typed, stored = self.cleaned_data["source"], self.instance.source
        return stored if typed.splitlines() == stored.splitlines() else typed.replace("\r\n", "\n")

    def has_changed(self) -> bool:
        return self.cleaned_data["source"] != self.initial.get("source")

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not self.errors:
            key = self.cleaned_data.get("key", self.instance.key)
            try:
                layout_changes.check(key, self.cleaned_data["source"])
            except Refusal as refusal:
                self.add_error(refusal.field, refusal.detail)
        return self.cleaned_data


@admin.register(Layout)
class LayoutAdmin(Admin):
    form = LayoutForm
    change_form_template = "admin/on_call/layout.html"
    fields = ["key", "source"]
    list_display = ["key", "version"]
    search_fields = ["key"]
    ordering = ["key"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["key"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Its button first checks that nothing uses it.
        return False

    def save_model(self, request: HttpRequest, obj: Layout, form: Any, change: bool) -> None:
        obj.pk = layout_changes.save(obj.key, obj.source, author=action_log.actor(request)).pk

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        if layout := context.get("original"):
            context["preview"] = _preview(layout.key)
            context["used_by"] = layout_changes.used_by(layout.key)
            context["versions"] = layout.versions.defer("source").order_by("-id")[:_VERSIONS_SHOWN]
        return super().render_change_form(request, context, *args, **kwargs)

    @button(
        "Delete",
        permission="notifier.delete_layout",
        confirm="Its versions go with it. A layout that is in use cannot be deleted.",
        tone="danger",
    )
    def remove(self, request: HttpRequest, layout: Layout) -> str:
        layout_changes.delete(layout.key)
        return f"The layout {layout} is deleted."


def restore_question(in_use: int) -> Question:
    text = f"It replaces version {in_use}, as a new version that is used from the next send."
    return Question(text, {"Version in use": in_use})


def _preview(key: str) -> SafeString:
    mail = layout_changes.as_standalone_email(key, layouts.stored)
    variables = {name: f"<{name}>" for name in mail.variables} | live_preview.example_variables("")
    try:
        return previews.of_content(mail.channel, mail.render(variables))
    except TemplateFault as fault:
        return previews.of_fault(f"It cannot be shown without a template's data. {fault}")


@admin.register(LayoutVersion)
class LayoutVersionAdmin(LargeTableAdmin):
    list_display = ["__str__", "layout", "author", "created_at"]
    list_filter = ["layout"]

    def change_view(
        self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        version = self.subject(request, object_id)
        return self.page(
            request,
            "admin/on_call/layout_version.html",
            title=f"{version.layout}, version {version.version}",
            original=version,
            buttons=self.render_buttons(request, version),
        )

    def lock(self, version: LayoutVersion) -> LayoutVersion:
        # A version never changes. Which one is in use does.
        version.layout = get_object_or_404(Layout.objects.select_for_update(), pk=version.layout_id)
        return version

    @button(
        "Restore this version",
        permission=_PERMISSION,
        when=lambda version: version.version != version.layout.version,
        confirm=lambda version: restore_question(version.layout.version),
    )
    def restore(self, request: HttpRequest, version: LayoutVersion) -> str:
        author = action_log.actor(request)
        layout = layout_changes.save(version.layout.key, version.source, author=author)
        return f"{layout} has this source again, as version {layout.version}."


groups.grant(
    groups.ON_CALL,
    *(f"notifier.{verb}_layout" for verb in ("view", "add", "change", "delete")),
    "notifier.view_layoutversion",
)
groups.grant(groups.MARKETING, "notifier.view_layout")
sidebar.add(sidebar.SETUP, Layout, icon="dashboard", order=15)
