"""The list of notifications, and the button that sends one again."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html

from notifier.admin import action_log, display, groups, sidebar, theme
from notifier.admin.base import LargeTableAdmin
from notifier.admin.buttons import button
from notifier.admin.support import resending, search
from notifier.codes import Channel
from notifier.delivery_keys import public_id
from notifier.errors import Conflict
from notifier.models import Notification, Recipient


class ResendForm(theme.Form):
    seen = forms.IntegerField(min_value=0, max_value=10_000, widget=forms.HiddenInput)


def _question(notification: Notification) -> str:
    if reason := resending.obstacle(resending.record_of(notification)):
        raise Conflict("not_resendable", reason)
    parts = [
        f"Send {notification.type.key} to {notification.recipient} again, marked as a copy? "
        "Their preferences and suppressions still hold."
    ]
    if times := resending.times_resent(notification):
        parts.append(f"It has been resent {'once' if times == 1 else f'{times} times'} already.")
    if notification.expires_at <= timezone.now():
        expired = display.when(notification.expires_at)
        parts.append(f"The original expired on {expired}: check that it is still true.")
    return " ".join(parts)


@admin.register(Notification)
class NotificationAdmin(LargeTableAdmin):
    """`data` is left out: the person's page shows it as the text, and masks a secret."""

    list_display = ["notification_id", "type", "person", "created_at", "finished_at"]
    fields = [
        *["notification_id", "type", "person", "caller", "by", "origin", "paused", "created_at"],
        *["send_at", "expires_at", "cancelled_at", "finished_at"],
    ]
    search_fields = ["idempotency_key"]
    search_help_text = "User id, address, id or key"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Notification]:
        return super().get_queryset(request).prefetch_related("type", "recipient")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Notification], search_term: str
    ) -> tuple[QuerySet[Notification], bool]:
        if not search_term:
            return queryset, False
        hits = search.find(search_term)
        ids = [hit.notification for hit in hits if hit.notification]
        people = [hit.recipient for hit in hits if not hit.notification]
        ids += Notification.objects.filter(recipient__in=people).values_list("pk", flat=True)
        return queryset.filter(pk__in=ids), False

    @admin.display(description="Notification id")
    def notification_id(self, notification: Notification) -> str:
        if notification.recipient_id is None:
            return f"Audience send {notification.pk}"
        return public_id(notification.pk, notification.recipient_id)

    def person(self, notification: Notification) -> str:
        if notification.recipient is None:
            return "An audience"
        url = display.page_of(Recipient, notification.recipient_id)
        html = '<a class="n-link" href="{}?notification={}">{}</a>'
        return format_html(html, url, notification.pk, notification.recipient)

    @admin.display(description="Channels")
    def by(self, notification: Notification) -> str:
        return ", ".join(Channel(channel).label for channel in notification.channels)

    @button(
        "Resend",
        permission="notifier.add_notification",
        confirm=_question,
        form=ResendForm,
        initial=lambda notification: {"seen": resending.times_resent(notification)},
        on_page=False,
    )
    def resend(self, request: HttpRequest, notification: Notification, seen: int) -> str:
        if not resending.resend(notification, seen=seen):
            return "That copy had been made already, so no other was."
        return f"A copy of {notification.type.key} is on its way."

    def record(self, request: HttpRequest, subject: Any, what: str) -> None:
        action_log.record(request, subject.recipient, what)


groups.grant(groups.SUPPORT, "notifier.view_notification", "notifier.add_notification")
sidebar.add(sidebar.SUPPORT, Notification, icon="send", order=20)
