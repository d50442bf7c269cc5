"""The questions that staff confirm before a campaign goes to people."""

from decimal import Context
from typing import Any

from django.forms import ChoiceField, RadioSelect
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from campaigns.admin import forms, page_context, plan_warnings
from campaigns.checking import estimates, guards, previews
from campaigns.managing import editing
from campaigns.models import Campaign, PauseReason, Source, State
from campaigns.results import blind_spots, tables
from campaigns.sending import remaining, retrying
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
    people = guards.check_start(campaign)
    warnings = previews.warnings(campaign) + plan_warnings.of_timing(campaign, people)
    warnings += blind_spots.result_warnings(campaign)
    if campaign.first_wave and campaign.first_wave >= estimates.size(people) > 0:
        warnings.append("Its first wave takes in everyone, so nothing will wait for approval.")
    tallies = page_context.condition_tallies(editing.audience_of(campaign))
    return _about(campaign, people, warnings, tallies)


def approve(campaign: Campaign) -> Question:
    if campaign.pause_reason != PauseReason.FIRST_WAVE:
        raise Conflict("wrong_state", f"Nothing awaits approval: the campaign is {campaign.state}.")
    people = remaining.sample(campaign)
    number = f"{'' if people.exact else '≈'}{estimates.size(people):,}"
    lead = f"It will go to the remaining {number} people."
    if results := tables.for_campaign(campaign):
        lead += f" {results.summary}"
    return _about(campaign, people, plan_warnings.of_timing(campaign, people), {"lead": lead})


def retry(campaign: Campaign) -> Question:
    if not (people := retrying.retryable_count(campaign)):
        raise Conflict("wrong_state", "Nobody is left to try again for.")
    text = (
        f"It will be tried again for {people:,} people, with its present wording. "
        "Addresses that are dead or have bounced are left alone."
    )
    return Question(text, {"People": people} | _content(campaign))


def after_edit(campaign: Campaign, changed: frozenset[str]) -> list[str]:
    """Return what to confirm before an edit of a started campaign, since no Start follows."""
    if not changed or campaign.state not in (State.SCHEDULED, State.PAUSED):
        return []
    people, warnings = remaining.sample(campaign), []
    if "audience" in changed:
        warnings.append(f"It will now go to {_headcount(campaign, people)} people.")
    if changed & {"audience", "send_at", "local_time", "expires_at", "rate", "window_seconds"}:
        warnings += plan_warnings.of_timing(campaign, people)
    if changed & {"send_at", "local_time"} and not (campaign.send_at or campaign.local_time):
        when = "it is resumed" if campaign.state == State.PAUSED else "you save"
        warnings.append(f"It has been started, so it goes out at once when {when}.")
    return warnings


def _about(
    campaign: Campaign, people: Sample, warnings: list[str], more: dict[str, Any]
) -> Question:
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
    number = estimates.size(people)
    is_named = campaign.source in (Source.LIST, Source.USER_IDS) and not campaign.conditions
    if is_named or (people.exact and number < 1000):
        return f"{number:,}"
    rounded = Context(prec=3 if people.exact else 2).create_decimal(number)
    return f"about {int(rounded):,}"


def approval_initial(campaign: Campaign) -> dict[str, Any]:
    return {
        "variants": [template_version.variant for template_version in campaign.template_versions]
    }
