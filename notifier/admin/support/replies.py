"""The texts that people have sent back, whether or not a user has their number."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from notifier.admin import groups, sidebar
from notifier.admin.base import LargeTableAdmin
from notifier.admin.support import search
from notifier.models import Reply


@admin.register(Reply)
class ReplyAdmin(LargeTableAdmin):
    list_display = fields = ["created_at", "sender", "text", "effect", "account"]
    list_filter = ["effect"]
    search_fields = ["number"]
    search_help_text = "A whole phone number"

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Reply], search_term: str
    ) -> tuple[QuerySet[Reply], bool]:
        if not search_term:
            return queryset, False
        return queryset.filter(number__in=search.spellings(search_term)), False

    @admin.display(description="From")
    def sender(self, reply: Reply) -> str:
        people = reverse("admin:notifier_recipient_changelist")
        link = '<a class="n-link" href="{}?{}">{}</a>'
        return format_html(link, people, urlencode({"q": reply.number}), reply.number)


groups.grant(groups.SUPPORT, "notifier.view_reply")
sidebar.add(sidebar.SUPPORT, Reply, icon="sms", order=35)
