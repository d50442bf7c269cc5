"""Builds the context of the campaign pages."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.template.loader import render_to_string
from django.utils import dateformat, timezone
from django.utils.safestring import SafeString

from campaigns.admin import message, plan_warnings, results
from campaigns.checking import condition_counts, estimates
from campaigns.managing import editing
from campaigns.models import Campaign, PauseReason, Reading, Source, State
from campaigns.sending import progress
from campaigns.targeting import conditions, repeats
from campaigns.targeting.segments import SegmentCopy
from notifier.admin import display, stalls
from notifier.fanout import control
from notifier.fanout.counts import Counts

_MOODS: dict[str, display.Mood] = {
    "scheduled": "busy",
    "running": "busy",
    "paused": "warn",
    "expired": "warn",
    "finished": "good",
    "cancelled": "bad",
}
_REASONS = {
    "opted_out": "Unsubscribed, or not opted in",
    "blocked": "Blocked, as for self-exclusion",
    "suppressed": "Bounced before, complained or replied STOP",
    "holdout": "Held out, for comparison",
    "no_address": "No address on this channel",
    "frequency_cap": "Had enough of this type for now",
    "address_removed": "Address removed meanwhile",
    "silent_to_browser": "A browser, which takes no silent push",
    "left_audience": "Left the audience meanwhile",
    "template_error": "The wording failed for them",
    "no_provider": "No provider carries their address",
    "dead_address": "Address is gone, or app uninstalled",
    "not_on_channel": "Their number has no WhatsApp",
    "rejected": "Refused by the provider",
    "retries_exhausted": "The provider kept failing",
    "undelivered": "Taken, but not delivered",
    "bounced": "Bounced",
}
_MOST_ACTIONS = 30

_MOST_BARS = 60
_FEWEST_BARS = 20
_ROUND_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400)


class Bar(NamedTuple):
    at: datetime
    sent: int
    percent: int


class Chart(NamedTuple):
    bars: list[Bar]
    seconds_each: int
    highest: int
    ends_at: datetime


def state_badge(campaign: Campaign) -> SafeString:
    if campaign.pause_reason == PauseReason.FIRST_WAVE:
        return display.badge("Awaits approval", "warn")
    if campaign.pause_reason == PauseReason.APPROVAL:
        return display.badge("Needs a second person", "warn")
    if campaign.pause_reason == PauseReason.FAILURES:
        return display.badge("Paused by failures", "bad")
    if campaign.pause_reason == PauseReason.RESTORED:
        return display.badge("Paused by a restore", "bad")
    if campaign.state == State.RUNNING and stalls_of(campaign):
        return display.badge("Running, but held up", "bad")
    if campaign.repeat and campaign.state == State.SCHEDULED:
        return display.badge("Repeating", "busy")
    if campaign.repeat and campaign.ended_at:
        return display.badge("Ended")
    if campaign.state == State.FINISHED and campaign.totals:
        people = Counts(**campaign.totals)
        # A day without birthdays is no fault.
        is_idle = campaign.series_id and not people.audience
        return display.badge("Nobody to send to") if is_idle else _ending_badge(people)
    return _badge(campaign.state)


def _ending_badge(people: Counts) -> SafeString:
    if not people.sent:
        return display.badge("Finished, with none sent", "bad")
    if people.not_reached:
        return display.badge("Finished, cut short", "warn")
    if people.retryable + people.unknown > people.sent:
        return display.badge("Finished, mostly failed", "bad")
    return _badge(State.FINISHED)


def _badge(state: str) -> SafeString:
    return display.badge(state.capitalize(), _MOODS.get(state, "quiet"))


def bar(people: Counts) -> SafeString:
    return display.bar(
        people.audience,
        (people.sent, "good"),
        (people.failed, "bad"),
        (people.unknown, "warn"),
        (people.skipped, "quiet"),
    )


def sent_so_far(campaign: Campaign, people: Counts) -> str:
    context = {"campaign": campaign, "counts": people, "bar": bar(people)}
    return render_to_string("admin/campaigns/sent.html", context)


def reasons(by_code: dict[str, int]) -> list[tuple[str, int]]:
    return [(_REASONS.get(code, code.replace("_", " ")), n) for code, n in by_code.items()]


def audience(campaign: Campaign) -> str:
    chosen = editing.audience_of(campaign)
    text = "Everyone"
    if chosen.source == Source.FILTER:
        text = "People"
    elif chosen.source == Source.SEGMENT:
        text = f"The {_segment(campaign.segments[0])}"
    elif chosen.source == Source.LIST:
        text = f"The list “{chosen.list_key}”" if chosen.list_key else "A list"
    elif chosen.source == Source.USER_IDS:
        text = "People named by user id"
    elif chosen.source == Source.MATCH:
        text = f"The entrants of the match “{chosen.match_key}”"
    if chosen.conditions:
        whose = " whose " if chosen.source == Source.FILTER else ", where "
        text += whose + conditions.describe_all(chosen.conditions)
    left_out = [f"“{key}”" for key in chosen.excluded_keys]
    left_out += [f"the {_segment(each)}" for each in campaign.segments if each["excluded"]]
    return f"{text}, except {' and '.join(left_out)}" if left_out else text


def _segment(copy: SegmentCopy) -> str:
    return f"segment “{copy['key']}” ({conditions.describe_all(copy['conditions'])})"


def start(campaign: Campaign) -> str:
    """Say when a campaign goes, or when it went."""
    if campaign.repeat:
        return repeats.describe(repeats.for_series(campaign))
    if campaign.ended_at and not campaign.launched_at:
        return "Never"
    if campaign.local_time:
        clock = dateformat.format(datetime.fromisoformat(campaign.local_time), "j M Y H:i")
        return f"{clock}, in each person's zone"
    if moment := campaign.launched_at or campaign.send_at:
        return dateformat.format(timezone.localtime(moment), "j M Y H:i T")
    return "As soon as it is started" if campaign.state == State.DRAFT else "As soon as it goes on"


def pace(campaign: Campaign) -> str:
    limits = [f"at most {campaign.rate:,.10g} people a second"] if campaign.rate else []
    if campaign.window_seconds:
        limits.append(f"spread over {display.duration(campaign.window_seconds)}")
    return ", ".join(limits).capitalize() or "As fast as the provider allows"


def _variants(campaign: Campaign) -> str:
    whole = sum(variant.weight for variant in campaign.variant_list)
    return ", ".join(f"{each} ({100 * each.weight / whole:.3g}%)" for each in campaign.variant_list)


def plan(campaign: Campaign) -> dict[str, Any]:
    notification = campaign.notification
    return {
        "campaign": campaign,
        "audience": audience(campaign),
        "variants": _variants(campaign),
        "pace": pace(campaign),
        "goal_window": campaign.goal and display.duration(campaign.goal_seconds),
        "start": start(campaign),
        "deadline": notification.expires_at if notification else campaign.expires_at,
    }


def live_context(campaign: Campaign) -> dict[str, Any]:
    """Return the context of the page's parts that refresh themselves."""
    people, readings = progress.counts(campaign), list(campaign.readings.all())
    until_now = [] if campaign.ended_at else [Reading(at=timezone.now(), sent=people.sent)]
    sends = _chart([*readings, *until_now])
    waves = progress.of_waves(campaign) if campaign.local_time else []
    done = people.audience - people.pending - people.not_reached
    return {
        "badge": state_badge(campaign),
        "stalls": [] if campaign.ended_at else stalls_of(campaign),
        "held_until": _held_until(campaign),
        "results": None if campaign.repeat else results.shown(campaign),
        "counts": people,
        "bar": bar(people),
        "percent": 100 * done // people.audience if people.audience else 0,
        "reasons": reasons(people.reasons),
        "expected_finish": progress.expected_finish(campaign, people, readings),
        "chart": sends,
        "each_bar": sends and display.duration(sends.seconds_each),
        "waves": [
            line._asdict()
            | {
                "badge": _badge(line.state),
                "bar": display.bar(line.audience, (line.sent, "good")),
                "more_zones": max(0, len(line.wave.peopled_zones) - 3),
            }
            for line in waves
        ],
        "actions": campaign.actions.all()[:_MOST_ACTIONS],
    }


def preview_context(campaign: Campaign, user_id: str = "") -> dict[str, Any]:
    """Return the previews and, until the campaign has sent anything, the estimate."""
    sample = estimates.sample(campaign)
    expected = estimates.for_campaign(campaign, sample)
    shown = message.card(campaign, expected.reach.examples, user_id)
    if campaign.launched_at or campaign.ended_at:
        return shown
    return shown | estimate(expected) | {"warnings": plan_warnings.of_timing(campaign, sample)}


def estimate(found: estimates.Estimate) -> dict[str, Any]:
    takes = None if found.seconds is None else display.duration(max(1, found.seconds))
    return reach(found.reach) | {"estimate": found, "takes": takes}


def reach(found: estimates.Reach) -> dict[str, Any]:
    return {"reach": found, "unreachable": reasons(found.unreachable)}


def condition_tallies(chosen: editing.Audience) -> dict[str, Any]:
    if not chosen.conditions:
        return {}
    candidates = editing.sample_of(
        replace(chosen, conditions=(), excluded_keys=(), excluded_segments=())
    )
    return {"tallies": condition_counts.count(chosen.conditions, candidates)}


def stalls_of(campaign: Campaign) -> list[str]:
    return stalls.causes(campaign.type, [campaign.channel])


def _held_until(campaign: Campaign) -> str | None:
    if campaign.state != State.RUNNING or not campaign.notification_id:
        return None
    turn = control.next_turn(campaign.notification_id)
    return display.when(turn) if turn and turn > timezone.now() + timedelta(minutes=1) else None


def _chart(readings: Sequence[Reading]) -> Chart | None:
    if len(readings) < 2 or not readings[-1].sent:
        return None
    start = readings[0].at
    times = [(reading.at - start).total_seconds() for reading in readings]
    step = next((s for s in _ROUND_SECONDS if times[-1] / s <= _MOST_BARS), _ROUND_SECONDS[-1])

    def sent_by(seconds: float) -> int:
        later = bisect_right(times, seconds)
        if later == len(times):
            return readings[-1].sent
        before, after = readings[later - 1].sent, readings[later].sent
        share = (seconds - times[later - 1]) / (times[later] - times[later - 1])
        return round(before + (after - before) * share)

    count = max(_FEWEST_BARS, math.ceil(times[-1] / step))
    # A bounce takes someone off the sent again.
    sizes = [max(0, sent_by((n + 1) * step) - sent_by(n * step)) for n in range(count)]
    highest = max(1, *sizes)
    bars = [
        Bar(start + timedelta(seconds=n * step), size, math.ceil(100 * size / highest))
        for n, size in enumerate(sizes)
    ]
    return Chart(bars, step, highest, start + timedelta(seconds=count * step))
