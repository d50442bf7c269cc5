"""The questions that staff confirm before a campaign goes to people."""

from decimal import Context
from typing import Any

from django.forms import ChoiceField, RadioSelect
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from campaigns.admin import forms, page_context, plan_warnings
from campaigns.checking import estimates, guards, previews
from campaigns.managing import approval, editing, lifecycle
from campaigns.models import Action, Campaign, PauseReason, Source, State
from campaigns.results import blind_spots, tables
from campaigns.sending import remaining, retrying, splitting
from campaigns.targeting.selection import Sample
from notifier.admin import theme
from notifier.admin.buttons import Question
from notifier.errors import Conflict


class ApprovalForm(theme.Form):
    """Asks which variant the rest get, if there is a choice."""

    variant = ChoiceField(label="Send the rest", required=False, widget=RadioSelect)

    def __init__(self, *given: Any, initial: dict[str, Any]) -> None:
        super().__init__(*given, initial=initial)
        if len(names := initial["variants"]) < 2:
            del self.fields["variant"]
            return
        choices = [(name, f"Only “{name}”") for name in names]
        field: Any = self.fields["variant"]
        field.choices = [*choices, ("", "Every variant, divided as before")]


def start(campaign: Campaign) -> Question:
    """Return the question before a start, or raise the refusal that the start itself would."""
    if campaign.state != State.DRAFT:
        raise Conflict("wrong_state", f"This campaign is already {campaign.state}.")
    return _about(campaign, page_context.condition_tallies(editing.audience_of(campaign)))


def resume(campaign: Campaign) -> Question | None:
    """Return Start's question if it has warnings. Without them, a resume is one click."""
    if not is_resumable(campaign):
        return None
    question = _about(campaign, {})
    return question if question.facts["Warnings"] else None


def is_resumable(campaign: Campaign) -> bool:
    awaited = (PauseReason.FIRST_WAVE, PauseReason.APPROVAL)
    return campaign.state == State.PAUSED and campaign.pause_reason not in awaited


def approve(campaign: Campaign) -> Question:
    approval.check_awaited(campaign)
    message = page_context.preview_context(campaign)["previews"]
    lead = f"{campaign.requested_by} asks to send this."
    text, facts = _about(campaign, {"lead": lead, "previews": message})
    # The other facts hold only so many user ids.
    edits = campaign.actions.filter(kind=Action.Kind.EDITED).count()
    return Question(text, {**facts, "Edits": edits})


def approve_rest(campaign: Campaign) -> Question:
    if campaign.pause_reason != PauseReason.FIRST_WAVE:
        raise Conflict("wrong_state", f"Nothing awaits approval: the campaign is {campaign.state}.")
    people = remaining.among(campaign, estimates.sample(campaign))
    split = splitting.split_for(campaign)
    sent_to = people._replace(keys=[key for key in people.keys if not split.place(key)[1]])
    number = f"{'' if people.exact else '≈'}{estimates.size(sent_to):,}"
    lead = f"It will go to the remaining {number} people." if people.tells_size else ""
    if held_out := estimates.size(people) - estimates.size(sent_to):
        lead += f" Another {held_out:,} are in the holdout, and get nothing."
    if results := tables.for_campaign(campaign):
        lead += f" {results.summary or ''}"
    return _about(campaign, {"lead": lead.strip()})


def check_retry(campaign: Campaign) -> None:
    if campaign.state not in (State.PAUSED, State.FINISHED):
        raise Conflict("wrong_state", f"The campaign is {campaign.state}, so nothing was retried.")
    retrying.check_deadline(campaign)
    if campaign.retry_after_chunk is not None or not retrying.retryable_count(campaign):
        raise Conflict("wrong_state", "Nobody is left to try again for.")


def retry(campaign: Campaign) -> Question:
    check_retry(campaign)
    people, warnings = retrying.retryable_count(campaign), _check(campaign)[1]
    when = "now" if lifecycle.retries_at_once(campaign) else "once it goes on"
    lead = (
        f"It will be tried again {when} for {people:,} people, with its present wording. "
        "Addresses that are dead or have bounced are left alone."
    )
    text = render_to_string("admin/campaigns/start.html", {"lead": lead, "warnings": warnings})
    facts = {"People": people, "Warnings": warnings} | _content(campaign)
    return Question(SafeString(text), facts)


def after_edit(campaign: Campaign, changed: frozenset[str]) -> list[str]:
    """Return what to confirm before an edit of a started campaign, since no Start follows."""
    if not editing.counts_as_start(campaign, changed):
        return []
    people, warnings = _check(campaign)
    if campaign.pause_reason == PauseReason.APPROVAL:
        warnings.append(campaign.pause_detail)
    if "audience" in changed:
        warnings.append(f"It will now go to {_headcount(campaign, people)} people.")
    if changed & {"send_at", "local_time"} and not (
        campaign.send_at or campaign.local_time or campaign.repeat
    ):
        when = "it goes on" if campaign.state == State.PAUSED else "you save"
        warnings.append(f"It has been started, so it goes out at once when {when}.")
    return warnings


def _check(campaign: Campaign) -> tuple[Sample, list[str]]:
    """Run the checks of Start. Return the people who are still to get it, and the warnings."""
    everyone = guards.check_start(campaign)
    people = remaining.among(campaign, everyone)
    warnings = previews.warnings(campaign) + plan_warnings.of_timing(campaign, people)
    # These are about settings that can no longer change once it sends.
    if not campaign.launched_at:
        warnings += blind_spots.result_warnings(campaign)
        if people.tells_size and (campaign.first_wave or 0) >= estimates.size(people) > 0:
            warnings.append("Its first wave takes in everyone, so nothing will wait for approval.")
    if campaign.pause_reason != PauseReason.APPROVAL:
        warnings += filter(None, [approval.why_needed(campaign, everyone)])
    return people, warnings


def _about(campaign: Campaign, more: dict[str, Any]) -> Question:
    people, warnings = _check(campaign)
    context = (
        page_context.plan(campaign)
        | page_context.estimate(estimates.for_campaign(campaign, people))
        | more
    )
    context |= {"warnings": warnings, "stalls": page_context.stalls_of(campaign)}
    facts = {"People": _headcount(campaign, people), "Warnings": warnings} | _content(campaign)
    return Question(SafeString(render_to_string("admin/campaigns/start.html", context)), facts)


def _content(campaign: Campaign) -> dict[str, Any]:
    return {"To": page_context.audience(campaign), **forms.settings_of(campaign)}


def _headcount(campaign: Campaign, people: Sample) -> str:
    """Describe the audience's size.

    A large one that changes by itself is rounded, or nobody could confirm it.
    """
    if not people.tells_size:
        return "an unknown number of"
    number = estimates.size(people)
    is_named = campaign.source in (Source.LIST, Source.USER_IDS) and not (
        campaign.conditions or campaign.segments
    )
    if is_named or (people.exact and number < 1000):
        return f"{number:,}"
    rounded = Context(prec=3 if people.exact else 2).create_decimal(number)
    return f"about {int(rounded):,}"


def approval_initial(campaign: Campaign) -> dict[str, Any]:
    return {
        "variants": [template_version.variant for template_version in campaign.template_versions]
    }
