"""The matches' pages, and their panel on the front page."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.template.loader import render_to_string
from django.utils import timezone

from matches import forecast, lineups, origin, progress, retrying, schedule  # noqa: F401
from matches.models import Match, MatchJob
from notifier.admin import base, display, front_page, groups, sidebar, stalls, theme
from notifier.admin.buttons import Question, button
from notifier.codes import Channel, Priority
from notifier.fanout.counts import RETRYABLE

_MOVE = "matches.move_match"
_MOODS: dict[str, display.Mood] = {"running": "busy", "finished": "good", "expired": "warn"}
_ON_FRONT_PAGE = 6


class MoveForm(theme.Form):
    starts_at = forms.DateTimeField(
        label="New start", required=False, help_text="Leave it empty for a delay with no time yet."
    )
    has_started = forms.BooleanField(label="Yes, it has started already", required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["starts_at"].label = f"New start ({timezone.get_current_timezone_name()})"
        if not self.is_bound:
            del self.fields["has_started"]

    def clean_starts_at(self) -> datetime | None:
        starts_at = self.cleaned_data["starts_at"]
        if starts_at and abs(starts_at.year - timezone.now().year) > 10:
            raise forms.ValidationError("Check the year.")
        return starts_at

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        is_sure, starts_at = given.pop("has_started", False), given.get("starts_at")
        if starts_at and starts_at <= timezone.now() and not is_sure:
            self.add_error(
                "starts_at",
                "That time has passed: teams would lock, and nothing more would be sent. "
                "If that is right, tick the box and move it again.",
            )
        return given


def _what_a_move_does(match: Match) -> str:
    if match.cancelled:
        raise schedule.cancelled_error()
    return (
        "Whoever was told another start hears of this one, if it differs by over 5 minutes. "
        "The others are reminded before the new start. "
        "The next start that your own schedule sends will replace this one."
    )


def _about_its_start(text: str) -> Callable[[Match], Question]:
    return lambda match: Question(text, {"Start": match.starts_at, "Cancelled": match.cancelled})


class WhenFilter(admin.SimpleListFilter):
    title = parameter_name = "when"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name.capitalize()) for name in self._conditions()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Match]) -> QuerySet[Match]:
        return queryset.filter(self._conditions().get(self.value() or "", Q()))

    def _conditions(self) -> dict[str, Q]:
        now = timezone.now()
        return {
            "upcoming": Q(cancelled=False, starts_at__gt=now),
            "delayed": Q(cancelled=False, starts_at=None),
            "started": Q(cancelled=False, starts_at__lte=now),
            "cancelled": Q(cancelled=True),
        }


@admin.register(Match)
class MatchAdmin(base.ReadOnlyAdmin):
    change_form_template = "admin/matches/match.html"
    list_display = ["name", "key", "start", "entered", "reminder", "alert", "update"]
    list_filter = [WhenFilter]
    list_per_page = 25
    search_fields = ["name", "key__exact"]
    ordering = [F("starts_at").desc(nulls_first=True)]
    fields = ["key", "start", "entered", "reminds", "spread_over", "follow_changes", "data"]
    readonly_fields = ["start", "entered", "reminds", "spread_over"]

    @button(
        "Move",
        permission=_MOVE,
        when=lambda match: not match.cancelled,
        confirm=_what_a_move_does,
        form=MoveForm,
        initial=lambda match: {"starts_at": match.starts_at},
        tone="primary",
    )
    def move(self, request: HttpRequest, match: Match, starts_at: datetime | None) -> str:
        schedule.move(match.pk, starts_at)
        return f"Moved to {starts_at:%Y-%m-%d %H:%M %Z}." if starts_at else "Delayed, with no time."

    @button(
        "Retry failed",
        permission=_MOVE,
        when=retrying.failures,
        confirm="Mend the cause first. Everyone who is still owed a message gets it now, "
        "and nobody gets one twice.",
    )
    def retry_failed(self, request: HttpRequest, match: Match) -> str:
        failed = retrying.retry_failed(match.pk)
        return f"{failed:,} to try again." if failed else "There is nothing to try again."

    @button(
        "Cancel match",
        permission=_MOVE,
        when=lambda match: not match.cancelled,
        confirm=_about_its_start(
            "Whoever was reminded or alerted hears that it is cancelled, and nothing more goes "
            "out. You can undo this."
        ),
        tone="danger",
    )
    def cancel(self, request: HttpRequest, match: Match) -> str:
        schedule.save(match.key, cancelled=True)
        return "Cancelled."

    @button(
        "Undo cancelling",
        permission=_MOVE,
        when=lambda match: match.cancelled,
        confirm=_about_its_start(
            "Whoever heard that it was cancelled hears that it is not. A reminder or alert that "
            "is due goes out at once."
        ),
    )
    def restore(self, request: HttpRequest, match: Match) -> str:
        schedule.save(match.key, cancelled=False)
        return "The match is on again."

    @admin.display(ordering="starts_at")
    def start(self, match: Match) -> str:
        return _start(match)

    @admin.display(description="Entrants", ordering="entrants")
    def entered(self, match: Match) -> str:
        return f"{match.entrants:,}"

    def reminds(self, match: Match) -> str:
        return f"{display.duration(match.remind_before_seconds)} before the start"

    def spread_over(self, match: Match) -> str:
        return display.duration(match.window_seconds)

    def reminder(self, match: Any) -> str:
        return _summary(match.progress, MatchJob.Kind.REMINDER)

    def alert(self, match: Any) -> str:
        return _summary(match.progress, MatchJob.Kind.ALERT)

    def update(self, match: Any) -> str:
        return _summary(match.progress, MatchJob.Kind.UPDATE)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        jobs = progress.for_matches(page.result_list)
        for match in page.result_list:
            match.progress = jobs[match.pk]
        return page

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        match = context["original"]
        context["jobs"] = [_shown(job) for job in progress.for_matches([match])[match.pk]]
        context["lineup"] = lineups.latest(match)
        return super().render_change_form(request, context, *args, **kwargs)


@front_page.panel(
    "Next matches", "admin/matches/panel.html", permission="matches.view_match", order=60
)
def next_matches(request: HttpRequest) -> dict[str, Any]:
    upcoming = Match.objects.filter(cancelled=False, starts_at__gt=timezone.now())
    retryable = [str(reason.value) for reason in RETRYABLE]
    failing = upcoming.filter(jobs__fanout__chunks__reasons__has_any_keys=retryable).distinct()
    # However many start sooner, those with failures are shown.
    shown = (some.order_by("starts_at")[:_ON_FRONT_PAGE] for some in (upcoming, failing))
    matches = sorted(set[Match]().union(*shown), key=_time_left)
    jobs = progress.for_matches(matches)
    rows = [
        {
            "link": display.link(match),
            "starts_in": display.duration(_time_left(match).total_seconds()),
            "entrants": match.entrants,
            "reminder": _summary(jobs[match.pk], MatchJob.Kind.REMINDER),
            "alert": _summary(jobs[match.pk], MatchJob.Kind.ALERT),
        }
        for match in matches
    ]
    return {"matches": rows}


def _time_left(match: Match) -> timedelta:
    return match.starts_at - timezone.now() if match.starts_at else timedelta()


def _start(match: Match) -> str:
    if match.cancelled:
        return display.badge("Cancelled", "bad")
    if match.starts_at is None:
        return display.badge("Delayed", "warn")
    return f"{timezone.localtime(match.starts_at):%Y-%m-%d %H:%M %Z}"


def _summary(jobs: list[progress.Progress], kind: MatchJob.Kind) -> str:
    job = next((line for line in jobs if line.job.kind == kind), None)
    return render_to_string("admin/matches/summary.html", _shown(job)) if job else "-"


def _shown(job: progress.Progress) -> dict[str, Any]:
    people = job.counts
    if job.status == "running" and not job.trouble:
        causes = stalls.of_queue(Priority.TRANSACTIONAL, Channel.PUSH)
        job = replace(job, trouble="Held up", warning=" ".join(causes)) if causes else job
    mood = "warn" if people.retryable or job.trouble else _MOODS.get(job.status, "quiet")
    is_held = job.status == "running" and job.trouble == forecast.PAUSED.trouble
    return vars(job) | {
        "badge": display.badge("Paused" if is_held else job.status.capitalize(), mood),
        "bar": display.bar(
            people.audience,
            (people.sent, "good"),
            (people.failed, "bad"),
            (people.unknown, "warn"),
            (people.skipped + people.not_reached, "quiet"),
        ),
        "reasons": [(code.replace("_", " "), n) for code, n in people.reasons.items()],
    }


groups.grant(groups.ON_CALL, "matches.view_match", _MOVE)
groups.grant(groups.SUPPORT, "matches.view_match")
sidebar.add(sidebar.ON_CALL, Match, icon="sports_cricket", order=60)
