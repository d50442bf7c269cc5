"""The services that call the API, their keys and their callbacks."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponseBase

from notifier.admin import display, groups, sidebar, theme
from notifier.admin.base import Admin, ReadOnlyAdmin
from notifier.admin.buttons import Question, button
from notifier.api import api_keys
from notifier.models import ApiKey, Caller, Scope
from notifier.models.callers import new_callback_secret


class KeyForm(theme.Form):
    scopes = forms.MultipleChoiceField(choices=Scope.choices, widget=forms.CheckboxSelectMultiple)
    requests_per_minute = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=10**9,
        help_text="Leave empty for the site's default.",
    )


def _key_question(caller: Caller) -> Question:
    text = "The key is shown once. If one was lost before it was copied, revoke it."
    if newest := caller.keys.order_by("id").last():
        text += f" The newest, {newest}, was issued on {display.when(newest.created_at)}."
    return Question(text, {})


@admin.register(Caller)
class CallerAdmin(Admin):
    list_display = ["name", "callback_url", "callback_fault", "created_at"]
    fields = ["name", "callback_url", "callback_fault"]
    readonly_fields = ["callback_fault"]
    ordering = ["name"]
    change_form_outer_after_template = "admin/on_call/keys.html"

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Its notifications keep it for their idempotency keys. Revoke its API keys instead.
        return False

    def save_model(self, request: HttpRequest, obj: Caller, form: Any, change: bool) -> None:
        obj.save(update_fields=form.changed_data if change else None)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        if caller := context.get("original"):
            pages: Any = self.admin_site.get_model_admin(ApiKey)
            keys = caller.keys.order_by("-id")
            context["keys"] = [(k, pages.state(k), pages.render_buttons(request, k)) for k in keys]
        return super().render_change_form(request, context, *args, **kwargs)

    @button(
        "Issue a key",
        permission="notifier.add_apikey",
        confirm=_key_question,
        form=KeyForm,
        tone="primary",
        in_rows=True,
    )
    def issue_key(self, request: HttpRequest, caller: Caller, **limits: Any) -> HttpResponseBase:
        _, secret = api_keys.issue(caller, **limits)
        advice = "Copy it now. Only its hash is kept, so it cannot be shown again."
        return self._show(request, caller, f"The new API key of {caller}", secret, advice)

    @button("Show the callback secret", permission="notifier.change_caller")
    def show_secret(self, request: HttpRequest, caller: Caller) -> HttpResponseBase:
        advice = "The receiver verifies callbacks with it, as Standard Webhooks."
        title = f"The callback secret of {caller}"
        return self._show(request, caller, title, caller.callback_secret, advice)

    @button(
        "Replace the callback secret",
        permission="notifier.change_caller",
        confirm="The next callback is signed with the new secret. Those that the receiver refuses "
        "meanwhile are tried again.",
        tone="danger",
    )
    def replace_secret(self, request: HttpRequest, caller: Caller) -> HttpResponseBase:
        caller.callback_secret = new_callback_secret()
        caller.save(update_fields=["callback_secret"])
        return self.show_secret(request, caller)

    def _show(
        self, request: HttpRequest, caller: Caller, title: str, secret: str, advice: str
    ) -> HttpResponseBase:
        """Answer with the secret itself, so that no session has to keep it for a redirect."""
        context = {"title": title, "original": caller, "secret": secret, "advice": advice}
        return self.page(request, "admin/on_call/secret.html", **context)


@admin.register(ApiKey)
class ApiKeyAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "caller", "state", "may", "requests_per_minute", "created_at"]
    fields = ["prefix", *list_display[1:], "revoked_at"]
    list_select_related = ["caller"]
    list_before_template = "admin/on_call/keys_hint.html"
    search_fields = ["prefix", "caller__name"]

    def state(self, key: ApiKey) -> str:
        return display.badge("Revoked") if key.revoked_at else display.badge("Active", "good")

    @admin.display(description="Scopes")
    def may(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)

    @button(
        "Revoke",
        permission="notifier.change_apikey",
        when=lambda key: not key.revoked_at,
        confirm="Calls with this key are refused within a second. This cannot be undone.",
        tone="danger",
        in_rows=True,
    )
    def revoke(self, request: HttpRequest, key: ApiKey) -> str:
        api_keys.revoke(key)
        return f"The key {key} is revoked."


groups.grant(
    groups.ON_CALL,
    *(
        f"notifier.{verb}_{model}"
        for verb in ("view", "add", "change")
        for model in ("caller", "apikey")
    ),
)
sidebar.add(sidebar.SETUP, Caller, icon="dns", order=20)
sidebar.add(sidebar.SETUP, ApiKey, icon="key", order=30)
