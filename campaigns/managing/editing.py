"""Creates campaigns, and changes as much of one as its state allows."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models.functions import Coalesce

from campaigns.checking import estimates, guards
from campaigns.managing import approval, lifecycle, series, variants
from campaigns.models import Action, Campaign, Exclusion, PauseReason, RecipientList, Source, State
from campaigns.sending import pacing, past_versions, splitting, waves
from campaigns.targeting import entrants, row_variables, segments
from campaigns.targeting.conditions import Condition
from campaigns.targeting.selection import Sample, Selection
from notifier.codes import Priority
from notifier.errors import Conflict, Invalid, Refusal
from notifier.fanout import control
from notifier.models import NotificationType, Recipient
from notifier.sql import Statements
from notifier.templating import notification_types, template_versions

SQL = Statements(__file__)

DEFAULT_TYPE = "marketing"
MAX_USER_IDS = 100_000
MAX_EXCLUDED_SEGMENTS = 10
LOWEST_RATE, HIGHEST_RATE = 0.01, 1_000_000
LONGEST_WINDOW_SECONDS = 30 * 86_400
LONGEST_GOAL_SECONDS = 90 * 86_400
# The audiences that take conditions.
FILTERED = (Source.FILTER, Source.SEGMENT, Source.LIST, Source.MATCH)

# What can change, as the API spells it.
NAMES = {
    "name": "name",
    "type": "type",
    "channel": "channel",
    "templates": "templates",
    "variants": "variants",
    "holdout_percent": "holdoutPercent",
    "audience": "audience",
    "send_at": "sendAt",
    "local_time": "localTime",
    "repeat": "repeat",
    "window_seconds": "windowSeconds",
    "rate": "rate",
    "expires_at": "expiresAt",
    "first_wave": "firstWave",
    "max_failure_percent": "maxFailurePercent",
    "track": "track",
    "goal": "goal",
}
_FOR_A_RETRY = frozenset({"name", "templates", "variants", "rate", "max_failure_percent"})
_IN_MID_SEND = _FOR_A_RETRY | {"window_seconds", "expires_at"}


@dataclass(frozen=True)
class Audience:
    source: Source
    # Left empty in an edit, the campaign keeps the ones it has.
    user_ids: Sequence[str] = ()
    list_key: str | None = None
    conditions: Sequence[Condition] = ()
    excluded_keys: Sequence[str] = ()
    match_key: str | None = None
    segment_key: str | None = None
    excluded_segments: Sequence[str] = ()

    def __repr__(self) -> str:
        """Return the text that stored idempotency fingerprints are made from.

        It must never change.
        """
        spellings = {name: f"attributes.{name}" for name in ("email", "phone", "createdAt")}
        conditions = tuple(
            {**each, "field": spellings[each["field"]]} if each.get("field") in spellings else each
            for each in self.conditions
        )
        parts = vars(self) | {"conditions": conditions}
        optional = ("match_key", "segment_key", "excluded_segments")
        shown = (f"{n}={v!r}" for n, v in parts.items() if v or n not in optional)
        return f"Audience({', '.join(shown)})"


class Saved(NamedTuple):
    campaign: Campaign
    # User ids of its audience that name nobody, and so are left out.
    unknown_user_ids: list[str]
    # What an edit has changed, of `NAMES`.
    changed: frozenset[str] = frozenset()
    # An earlier request with the same key made it.
    is_repeat: bool = False


def changeable(campaign: Campaign) -> frozenset[str]:
    is_ended_series = campaign.repeat and campaign.ended_at
    if campaign.state in (State.RUNNING, State.CANCELLED) or is_ended_series:
        return frozenset({"name"})
    if campaign.state == State.FINISHED:
        return _FOR_A_RETRY
    return _IN_MID_SEND if campaign.launched_at else frozenset(NAMES)


@transaction.atomic
def create(*, author: str, idempotency_key: str | None = None, **given: Any) -> Saved:
    given.setdefault("type", DEFAULT_TYPE)
    segments.hold()
    campaign = Campaign(created_by=author, idempotency_key=idempotency_key)
    if idempotency_key:
        content = json.dumps(given, sort_keys=True, default=repr)
        campaign.fingerprint = hashlib.sha256(content.encode()).hexdigest()
        SQL.run("lock_key", key=idempotency_key)
        same = Campaign.objects.filter(created_by=author, idempotency_key=idempotency_key)
        if earlier := same.first():
            if earlier.fingerprint != campaign.fingerprint:
                detail = "This key was already used for another campaign."
                raise Refusal("idempotency_conflict", detail, field="idempotencyKey")
            unknown = SQL.column("unknown", user_ids=list(given["audience"].user_ids))
            return Saved(earlier, unknown, is_repeat=True)
    _hold_people(given["audience"])
    approval.request(campaign, author)
    unknown = _apply(campaign, given, author)
    campaign.note(Action.Kind.CREATED, author)
    return Saved(campaign, unknown)


@transaction.atomic
def edit(campaign_id: int, *, author: str, **given: Any) -> Saved:
    segments.hold()
    _hold_people(given.get("audience"))
    campaign = lifecycle.lock(campaign_id)
    changes = {name: value for name, value in given.items() if _differs(campaign, name, value)}
    if not changes:
        return Saved(campaign, [])
    for name in changes.keys() - changeable(campaign):
        if campaign.state == State.RUNNING and name in _IN_MID_SEND:
            raise Conflict("not_paused", "Pause the campaign first.", field=NAMES[name])
        detail = f"This can no longer change: the campaign is {campaign.state}"
        detail += " in mid send." if campaign.state == State.PAUSED else "."
        raise Conflict("too_late", detail, field=NAMES[name])
    is_started = campaign.state != State.DRAFT
    if is_started and "repeat" in changes and not (campaign.repeat and changes["repeat"]):
        detail = "It has been started, so whether it repeats can no longer change."
        raise Conflict("too_late", detail, field="repeat")
    template_versions_before = campaign.template_versions
    if changes.keys() - {"name"}:
        approval.request(campaign, author)
    unknown = _apply(campaign, changes, author)
    campaign.note(
        Action.Kind.EDITED, author, f"Changed {', '.join(map(NAMES.__getitem__, changes))}."
    )
    if counts_as_start(campaign, changes):
        sample = guards.check_start(campaign)
        if campaign.launched_at:
            past_versions.keep(campaign, template_versions_before)
            _follow_in_mid_send(campaign, changes)
        elif "repeat" in changes:
            series.restart(campaign)
        else:
            _plan_again(campaign, sample)
        _ask_approval_again(campaign, sample)
        _reword_paused_runs(campaign, changes, author)
    return Saved(campaign, unknown, frozenset(changes))


def _reword_paused_runs(campaign: Campaign, changes: dict[str, Any], author: str) -> None:
    """Give a series' new wording to the runs that were paused with it, in mid send too."""
    if campaign.repeat and "templates" in changes and not campaign.variant_list:
        for run in lifecycle.runs_paused_with(campaign):
            if run.channel == campaign.channel and not run.variant_list:
                edit(run.pk, author=author, templates=changes["templates"])


def follow_segment(campaign: Campaign, key: str, author: str) -> None:
    """Take a segment's new conditions, as an edit of a locked campaign that has not begun."""
    conditions = segments.get(key).conditions
    for copy in campaign.segments:
        if copy["key"] == key:
            copy["conditions"] = conditions
    campaign.expected_size = estimates.size(estimates.sample(campaign))
    approval.request(campaign, author)
    campaign.save()
    campaign.note(Action.Kind.EDITED, author, f"Changed the segment “{key}”.")
    if counts_as_start(campaign, ["audience"]):
        sample = guards.check_start(campaign)
        _plan_again(campaign, sample)
        _ask_approval_again(campaign, sample)


def _plan_again(campaign: Campaign, sample: Sample) -> None:
    if campaign.repeat:
        series.reschedule(campaign)
    else:
        waves.plan(campaign, sample)


def counts_as_start(campaign: Campaign, changed: Iterable[str]) -> bool:
    """Return whether an edit changes what is sent with no Start to follow."""
    return campaign.state != State.DRAFT and bool(set(changed) - {"name"})


def _ask_approval_again(campaign: Campaign, sample: Sample) -> None:
    if campaign.state == State.SCHEDULED:
        lifecycle.hold_for_approval(campaign, sample)
    elif campaign.pause_reason == PauseReason.APPROVAL:
        detail = approval.why_needed(campaign, sample)
        campaign.pause_reason = PauseReason.APPROVAL if detail else PauseReason.MANUAL
        campaign.pause_detail = detail or "It no longer needs approval, and can be resumed."
    campaign.save()


def template_versions_in_use() -> list[tuple[str, int]]:
    """Return unfinished campaigns' template versions, which a layout's change must not break."""
    to_come = Campaign.objects.exclude(state__in=[State.FINISHED, State.CANCELLED])
    in_use = to_come.values_list("name", Coalesce("variants__template_version", "template_version"))
    return [(f"campaign {name}", pk) for name, pk in in_use]


def _hold_people(audience: Audience | None) -> None:
    """Lock the named people, so that an erasure waits and finds the members that this adds."""
    if audience and audience.user_ids:
        SQL.run("hold_recipients", user_ids=list(audience.user_ids))


def _differs(campaign: Campaign, name: str, value: Any) -> bool:
    if name == "templates":
        return bool(
            campaign.variant_list
            or value != template_versions.as_templates(campaign.template_version)
        )
    if name == "variants":
        return list(value or ()) != variants.drafts_of(campaign)
    if name == "audience":
        return bool(value != audience_of(campaign))
    return bool(value != (campaign.type.key if name == "type" else getattr(campaign, name)))


def audience_of(campaign: Campaign) -> Audience:
    """Return a campaign's audience, without its user ids, which may be many."""
    excluded = campaign.exclusions.values_list("recipient_list__key", flat=True)
    return Audience(
        Source(campaign.source),
        list_key=campaign.recipient_list.key if campaign.recipient_list else None,
        conditions=tuple(campaign.conditions),
        excluded_keys=tuple(excluded.order_by("id")),
        match_key=campaign.match_key,
        segment_key=next((s["key"] for s in campaign.segments if not s["excluded"]), None),
        excluded_segments=tuple(s["key"] for s in campaign.segments if s["excluded"]),
    )


def sample_of(audience: Audience) -> Sample:
    """Sample an audience that has not been saved."""
    excluded = [_list(key, "excludeListIds").pk for key in audience.excluded_keys]
    selection = Selection(
        filter=list(audience.conditions),
        excluded_lists=excluded,
        segments=segments.copies(audience.segment_key, audience.excluded_segments),
    )
    if audience.user_ids:
        step = math.ceil(len(audience.user_ids) / estimates.SAMPLE_SIZE)
        named = Recipient.objects.filter(user_id__in=audience.user_ids[::step])
        return Sample(selection.among(named.values_list("pk", flat=True)), step, exact=step == 1)
    if audience.list_key:
        chosen = _list(audience.list_key, "listId")
        return replace(selection, list_id=chosen.pk).sample(chosen.size)
    if audience.match_key:
        size = entrants.get(audience.match_key).size
        return replace(selection, match_key=audience.match_key).sample(size)
    return selection.sample(None)


def _apply(campaign: Campaign, changes: dict[str, Any], author: str) -> list[str]:
    for name in changes.keys() - {"type", "templates", "variants", "audience"}:
        setattr(campaign, name, changes[name])
    if "type" in changes:
        campaign.type = _bulk_type(changes["type"])
    if changes.keys() & {"type", "channel"}:
        notification_types.check_secrecy(campaign.type.secret, [campaign.channel], "channel")
    if changes.keys() & {"templates", "variants"}:
        variants.write(campaign, changes.get("templates"), changes.get("variants") or (), author)
    elif "channel" in changes:
        templates = template_versions.as_templates(campaign.template_version)
        variants.write(campaign, templates, variants.drafts_of(campaign), author)
    if changes.keys() & {"send_at", "local_time", "repeat", "expires_at"}:
        guards.check_times(campaign)
    if "audience" in changes:
        return _set_audience(campaign, changes["audience"])
    campaign.save()
    return []


def _bulk_type(key: str) -> NotificationType:
    type = NotificationType.objects.filter(key=key).first()
    if type is None:
        raise Refusal("unknown_type", "No type has this key.", field="type")
    if type.priority != Priority.BULK:
        raise Invalid("type", "Must have bulk priority, so that it holds up nothing urgent.")
    if type.trigger:
        raise Invalid("type", "An event triggers this type, and a campaign would double it.")
    return type


def _set_audience(campaign: Campaign, audience: Audience) -> list[str]:
    campaign.source, campaign.conditions = audience.source, list(audience.conditions)
    campaign.segments = segments.copies(audience.segment_key, audience.excluded_segments)
    campaign.recipient_list = _list(audience.list_key, "listId") if audience.list_key else None
    campaign.match_key = entrants.get(audience.match_key).key if audience.match_key else None
    campaign.save()
    campaign.exclusions.all().delete()
    Exclusion.objects.bulk_create(
        Exclusion(campaign=campaign, recipient_list=_list(key, "excludeListIds"))
        for key in audience.excluded_keys
    )
    user_ids = list(dict.fromkeys(audience.user_ids))
    if user_ids or audience.source != Source.USER_IDS:
        campaign.members.all().delete()
        campaign.member_count = SQL.run("add_members", campaign=campaign.pk, user_ids=user_ids)
    campaign.expected_size = estimates.size(estimates.sample(campaign))
    campaign.save()
    return SQL.column("unknown", user_ids=user_ids) if campaign.member_count < len(user_ids) else []


def _list(key: str, name: str) -> RecipientList:
    found = RecipientList.objects.filter(key=key).first()
    if found is None:
        raise Refusal("unknown_list", f"No list has the id {key}.", field=f"audience.{name}")
    return found


def _follow_in_mid_send(campaign: Campaign, changes: dict[str, Any]) -> None:
    if changes.keys() & {"templates", "variants"}:
        # Names are never taken away: earlier deliveries are read by them.
        variables = {"variable_names": names} if (names := row_variables.names(campaign)) else {}
        control.revise(campaign.send_id, template_version=campaign.template_version, **variables)
        splitting.announce(campaign)
    if changes.keys() & {"rate", "window_seconds"}:
        pacing.repace(campaign, new_window="window_seconds" in changes)
    if campaign.state == State.PAUSED and changes.keys() & {"expires_at", "rate", "window_seconds"}:
        pacing.move_deadline(campaign)
