"""The Automations page, and the form and buttons of each triggered type."""

from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from notifier.admin import action_log, groups, sidebar, stalls
from notifier.admin.automations import form, testing, timelines, trigger_form
from notifier.admin.base import Admin
from notifier.admin.buttons import Caveat, Question, button
from notifier.codes import Priority
from notifier.models import Automation, Recipient
from notifier.notifications import stopping
from notifier.templating import notification_types, trigger_changes

_CHANGE = "notifier.change_automation"


def _marketing_types() -> QuerySet[Automation]:
    """Return the types that these permissions cover. People cannot opt out of a mandatory one."""
    return Automation.objects.filter(priority=Priority.BULK, trigger__isnull=False, mandatory=False)


def _resume_question(type: Automation) -> Question:
    waiting = f"{trigger_form.count_waiting(type):,}"
    text = f"{trigger_form.describe(type)}. Of those waiting ({waiting}), any that are due go now."
    return Question(text, {"Trigger": type.trigger, "Wording": str(type.template_version)})


def _end_question(type: Automation) -> Question:
    return Question(
        f"This removes its trigger, and cancels what waits: {trigger_form.count_waiting(type):,} "
        "in all. It leaves this page, and only on-call can bring it back.",
        {"Trigger": type.trigger},
    )


@admin.register(Automation)
class AutomationAdmin(Admin):
    form = form.AutomationForm
    change_form_template = "admin/automations/form.html"
    fieldsets = [
        (None, {"fields": ["key"]}),
        ("When", {"fields": trigger_form.FIELDS}),
        ("Message", {"fields": ["channels", "channel_mode", "fallback", "templates"]}),
        ("Guards", {"fields": ["ttl_seconds", "cap_count", "cap_seconds"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Automation]:
        return _marketing_types()

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["key"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lock(self, subject: Automation) -> Automation:
        # On-call may have made it another kind of type since it was read.
        super().lock(subject)
        if not _marketing_types().filter(pk=subject.pk).exists():
            raise PermissionDenied
        return subject

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponseBase:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        events, own = timelines.build(), set(_marketing_types().values_list("pk", flat=True))
        for step in (step for timeline in events for step in timeline.steps):
            if (type := step.rule.type).pk in own and self.has_change_permission(request):
                step.url = self.url("change", type.pk)
                step.buttons = self.render_buttons(request, type, "test", "pause", "resume")
        return self.page(
            request,
            "admin/automations/timelines.html",
            title="Automations",
            timelines=events,
            add_url=self.url("add") if self.has_add_permission(request) else "",
            days=settings.NOTIFIER_RETENTION_DAYS,
        )

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # The timelines say all that there is to see.
        only_views = self.has_view_permission(request) and not self.has_change_permission(request)
        if only_views and request.method == "GET":
            return HttpResponseRedirect(self.url("changelist"))
        return super().change_view(request, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Automation, form: Any, change: bool) -> None:
        if not change:
            # An insert, so that it cannot replace a type that has just taken its name.
            obj.save(force_insert=True)
            messages.info(request, f"{obj} is paused. Test it, and then resume it.")
        templates, author = form.cleaned_data["templates"], action_log.actor(request)
        notification_types.save(obj.key, templates, author=author, **form.policy())

    @button(
        "Test",
        permission=_CHANGE,
        form=testing.TestForm,
        initial=lambda type: {"values": form.examples_for(type)},
    )
    def test(
        self, request: HttpRequest, type: Automation, tester: Recipient, values: dict[str, Any]
    ) -> str:
        return testing.send(type, tester, values, author=action_log.actor(request))

    @button(
        "Pause",
        permission=_CHANGE,
        when=lambda type: not type.paused,
        confirm="Events go on scheduling and stopping it. What falls due waits until you resume "
        "it, or expires.",
    )
    def pause(self, request: HttpRequest, type: Automation) -> str:
        stopping.set_type_paused(type, True, author=action_log.actor(request))
        return f"{type} is paused."

    @button(
        "Resume",
        permission=_CHANGE,
        when=lambda type: type.paused,
        confirm=_resume_question,
        tone="primary",
    )
    def resume(self, request: HttpRequest, type: Automation) -> str:
        stopping.set_type_paused(type, False, author=action_log.actor(request))
        type.paused = False
        if causes := stalls.causes(type, type.channels):
            return Caveat(" ".join([f"{type} is resumed, but may have to wait.", *causes]))
        return f"{type} is running."

    @button("End", permission=_CHANGE, confirm=_end_question, tone="danger")
    def end(self, request: HttpRequest, type: Automation) -> str:
        trigger_changes.remove(type)
        return f"{type} has ended, and what waited is cancelled."


groups.grant(groups.MARKETING, "notifier.view_automation", "notifier.add_automation", _CHANGE)
groups.grant(groups.ON_CALL, "notifier.view_automation")
sidebar.add(sidebar.MARKETING, Automation, icon="bolt", order=15)
