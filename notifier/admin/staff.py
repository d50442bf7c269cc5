"""Staff accounts and groups, and the record of what staff have done."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest

from notifier.admin import sidebar, theme
from notifier.admin.base import Admin, LargeTableAdmin, ReadOnlyAdmin
from notifier.models.staff import LoginAttempt

admin.site.unregister([User, Group])


class NewStaffForm(theme.UserCreationForm):
    def save(self, commit: bool = True) -> User:
        self.instance.is_staff = True
        return super().save(commit)


@admin.register(User)
class StaffAdmin(auth_admin.UserAdmin, Admin):
    form = theme.UserChangeForm
    add_form = NewStaffForm
    change_password_form = theme.AdminPasswordChangeForm
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2", "groups"]})]
    list_display = ["username", "email", "member_of", "is_active", "is_superuser", "last_login"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def member_of(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())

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


sidebar.add(sidebar.SETUP, User, icon="badge", title="Staff", order=70)
sidebar.add(sidebar.SETUP, Group, icon="group", order=71)
sidebar.add(sidebar.SETUP, LogEntry, icon="history", title="Staff actions", order=72)
sidebar.add(sidebar.RECORDS, LoginAttempt, icon="lock", order=90)
