"""Staff accounts and groups, and the record of what staff have done."""

from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from notifier.admin import sidebar, theme
from notifier.admin.base import Admin, LargeTableAdmin, ReadOnlyAdmin
from notifier.errors import Forbidden
from notifier.models.staff import LoginAttempt, StaffIdentity
from notifier.sign_on import sessions

admin.site.unregister([User, Group])

_FROM_THE_PROVIDER = ["identity", "groups", "is_superuser"]
_IN_CHARGE = {"is_active": True, "is_staff": True, "is_superuser": True}


class NewStaffForm(theme.UserCreationForm):
    def save(self, commit: bool = True) -> User:
        self.instance.is_staff = True
        return super().save(commit)


class StaffForm(theme.UserChangeForm):
    def clean(self) -> None:
        super().clean()
        stays = all(self.cleaned_data.get(name, True) for name in _IN_CHARGE)
        in_charge = User.objects.filter(**_IN_CHARGE)
        if not settings.NOTIFIER_PASSWORD_LOGIN:
            in_charge = in_charge.filter(identity__isnull=False)
        if not stays and list(in_charge) == [self.instance]:
            raise ValidationError("This is the only superuser. Make someone else one first.")


@admin.register(User)
class StaffAdmin(auth_admin.UserAdmin, Admin):  # type: ignore[misc]
    form = StaffForm
    add_form = NewStaffForm
    change_password_form = theme.AdminPasswordChangeForm
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2", "groups"]})]
    list_display = ["username", "email", "member_of", "is_active", "is_superuser", "last_login"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def member_of(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if not hasattr(obj, "identity"):
            return super().get_fieldsets(request, obj)
        note = "The identity provider decides these, each time that this person logs in."
        return [
            (None, {"fields": ["username", "is_active", "user_permissions", "last_login"]}),
            ("Single sign-on", {"fields": _FROM_THE_PROVIDER, "description": note}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["last_login", *_FROM_THE_PROVIDER] if hasattr(obj, "identity") else []

    def lock(self, user: User) -> User:
        # Or the last two superusers could each step down, counting on the other.
        list(User.objects.filter(**_IN_CHARGE).order_by("pk").select_for_update(no_key=True))
        return super().lock(user)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        sessions.end_if_locked_out(obj)

    def user_change_password(
        self, request: HttpRequest, id: str, form_url: str = ""
    ) -> HttpResponse:
        user = self.subject(request, id)
        if settings.NOTIFIER_PASSWORD_LOGIN and not hasattr(user, "identity"):
            return super().user_change_password(request, id, form_url)
        why = f"{user} can log in only by single sign-on, so has no password."
        if not hasattr(user, "identity"):
            why = f"{user} is a password account, but staff now log in only by single sign-on."
        messages.error(request, why)
        return HttpResponseRedirect(self.url("change", user.pk))

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not settings.NOTIFIER_PASSWORD_LOGIN:
            raise Forbidden("passwords_off", "Passwords are off. A first login makes the account.")
        return super().add_view(request, *args, **kwargs)

    def has_add_permission(self, request: HttpRequest) -> bool:
        # Without passwords, a person's first login makes their account.
        return settings.NOTIFIER_PASSWORD_LOGIN and super().has_add_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # The record of their actions would go with them. Make them inactive instead.
        return False


@admin.register(Group)
class GroupAdmin(auth_admin.GroupAdmin, Admin):
    pass


@admin.register(LogEntry)
class ActionAdmin(LargeTableAdmin):
    list_display = fields = ["action_time", "user", "kind", "about", "what"]
    list_select_related = ["user", "content_type"]
    list_filter = ["user"]

    def kind(self, entry: LogEntry) -> str:
        return entry.content_type.name.capitalize() if entry.content_type else ""

    def about(self, entry: LogEntry) -> str:
        return entry.object_repr

    def what(self, entry: LogEntry) -> str:
        return entry.get_change_message() or entry.get_action_flag_display()


@admin.register(LoginAttempt)
class LoginAttemptAdmin(ReadOnlyAdmin):
    list_display = ["username", "address", "made_at"]


@admin.register(StaffIdentity)
class StaffIdentityAdmin(ReadOnlyAdmin):
    list_display = ["user", "subject", "issuer"]


sidebar.add(sidebar.SETUP, User, icon="badge", title="Staff", order=70)
sidebar.add(sidebar.SETUP, Group, icon="group", order=71)
sidebar.add(sidebar.SETUP, LogEntry, icon="history", title="Staff actions", order=72)
sidebar.add(sidebar.RECORDS, LoginAttempt, icon="lock", order=90)
sidebar.add(sidebar.RECORDS, StaffIdentity, icon="fingerprint", order=91)
