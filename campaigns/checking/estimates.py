"""Estimates how many people a campaign will reach, at what cost and by when, in bounded time."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean
from typing import Any, NamedTuple

from django.db.models import Q
from django.utils import timezone

from campaigns.models import Campaign, Source
from campaigns.targeting import entrants, local_times, repeats, row_variables
from campaigns.targeting.selection import Sample, Selection
from notifier import accounts, channels
from notifier.channels.content import Content
from notifier.codes import Channel, Reason
from notifier.models import Notification, NotificationType, TemplateVersion
from notifier.notifications.compose import Composer
from notifier.people import blocks, choices, hashes, night, preferences
from notifier.people.contacts import Contact
from notifier.people.contacts import load as load_contacts
from notifier.templating.rendering import TemplateFault

SAMPLE_SIZE = 2000
# No provider limits the inbox. A small machine writes at least this many.
_ITEMS_PER_SECOND = 10_000


class Reach(NamedTuple):
    audience: int
    reachable: int
    # The others, by the code of their reason.
    unreachable: dict[str, int]
    exact: bool
    # Some of the reachable, each with their addresses.
    examples: list[list[Contact]]
    # The audience may have been counted, even if the reachable come from a sample.
    audience_is_exact: bool
    # Set if the sample found too few to tell the audience's size.
    likely_bound: int | None


class Held(NamedTuple):
    """The people who are in their quiet hours when the campaign starts for them."""

    people: int
    # Those of them whose quiet hours outlast the campaign, and who so get nothing.
    expiring: int
    until: datetime | None


@dataclass(frozen=True)
class Estimate:
    reach: Reach
    messages: int
    segments: int | None
    held: Held
    # None if no account can carry it.
    seconds: float | None
    finishes_at: datetime | None


def sample(campaign: Campaign) -> Sample:
    members = campaign.member_count if campaign.source == Source.USER_IDS else None
    if campaign.recipient_list:
        members = campaign.recipient_list.size
    elif campaign.match_key:
        match = entrants.find(campaign.match_key)
        members = match.size if match else 0
    return Selection.for_campaign(campaign).sample(members)


def size(found: Sample) -> int:
    return round(len(found.keys) * found.weight)


def reach(found: Sample, type: NotificationType, channel: Channel) -> Reach:
    # Every nth key would fall in step with patterns in the data. The seed keeps a page steady.
    keys = sorted(random.Random(0).sample(found.keys, min(len(found.keys), SAMPLE_SIZE)))
    loaded = load_contacts(keys, channel, attributes=True, phone=True) if keys else {}
    refused = _refusals(type, channel, [contacts[0] for contacts in loaded.values()])
    examples, obstacles = [], Counter[str]()
    for recipient, contacts in loaded.items():
        if obstacle := refused.get(recipient) or _obstacle(type, contacts):
            obstacles[obstacle.code] += 1
        else:
            examples.append(contacts)
    audience = size(found)
    weight = audience / max(1, len(loaded))
    unreachable = {code: round(count * weight) for code, count in obstacles.most_common()}
    reachable = max(0, audience - sum(unreachable.values())) if examples else 0
    exact = found.exact and len(keys) == len(found.keys)
    bound = None if found.tells_size else found.likely_bound
    return Reach(audience, reachable, unreachable, exact, examples, found.exact, bound)


def _refusals(type: NotificationType, channel: Channel, people: list[Contact]) -> dict[int, Reason]:
    """Return the people who are blocked or have opted out, themselves or by their address."""
    digests = {person.recipient: hashes.of_address(person.value or "") for person in people}
    by_address = preferences.of_addresses(digests.values())
    covering = blocks.stopping(type).filter(
        Q(recipient__in=digests) | Q(digest__in=digests.values())
    )
    blocked = {key for row in covering.values_list("recipient", "digest") for key in row}
    found = {}
    for person in people:
        digest = digests[person.recipient]
        is_wanted = choices.wants(type, channel, person.choices or ())
        if not blocked.isdisjoint([person.recipient, digest]):
            found[person.recipient] = Reason.BLOCKED
        elif not is_wanted or choices.is_off(type, channel, by_address[digest]):
            found[person.recipient] = Reason.OPTED_OUT
    return found


def _obstacle(type: NotificationType, contacts: list[Contact]) -> Reason:
    person = contacts[0]
    if not person.address:
        return Reason.NO_ADDRESS
    if person.suppressions is not None and (not type.mandatory or "*" in person.suppressions):
        return Reason.SUPPRESSED
    return Reason.NONE


def for_campaign(campaign: Campaign, taken: Sample | None = None) -> Estimate:
    if campaign.repeat and (day := next(repeats.upcoming_days(campaign), None)):
        campaign = repeats.on_day(campaign, day)
    found = reach(taken or sample(campaign), campaign.type, Channel(campaign.channel))
    sent_to = found.reachable * (1 - (campaign.holdout_percent or 0) / 100)
    weight = sent_to / max(1, len(found.examples))
    messages = round(sum(map(len, found.examples)) * weight)
    segments = None
    if channels.spec_for(campaign.channel).count_segments:
        segments = round(_segments(campaign, found.examples) * weight)
    held = _held(campaign, found.examples, weight)
    if not (allowed := account_rate(campaign)):
        return Estimate(found, messages, segments, held, None, None)
    seconds = max(
        (segments or messages) / allowed,
        found.audience / campaign.rate if campaign.rate else 0,
        campaign.window_seconds or 0,
    )
    starts = [timezone.now(), campaign.send_at or timezone.now()]
    if campaign.local_time:
        zones = {contacts[0].timezone for contacts in found.examples}
        starts += [local_times.instant(campaign.local_time, zone) for zone in zones]
    finishes_at = max(starts) + timedelta(seconds=seconds)
    return Estimate(found, messages, segments, held, seconds, finishes_at)


def _held(campaign: Campaign, examples: list[list[Contact]], weight: float) -> Held:
    now, ends = timezone.now(), []
    if not night.keeps_quiet_hours(campaign.type, campaign.channel):
        return Held(0, 0, None)
    for person, *_ in examples:
        start = campaign.send_at or now
        if campaign.local_time:
            start = local_times.instant(campaign.local_time, person.timezone)
        if end := night.quiet_until(person, campaign.channel, max(start, now)):
            ends.append(end)
    deadline = campaign.notification.expires_at if campaign.notification else campaign.expires_at
    # Without a deadline of its own, it lives for its type's lifetime after its last start.
    lifetime = timedelta(seconds=campaign.type.ttl_seconds + (campaign.window_seconds or 0))
    last_start = campaign.send_at or now
    if campaign.local_time:
        last_start = local_times.last_instant(campaign.local_time)
    expiring = sum(end >= (deadline or max(last_start, now) + lifetime) for end in ends)
    return Held(round(len(ends) * weight), round(expiring * weight), max(ends, default=None))


def carriers(campaign: Campaign) -> list[accounts.LiveAccount]:
    return [
        account
        for account in accounts.current()
        if account.settings.provider.channel == campaign.channel
        and campaign.type.priority in account.settings.priorities
    ]


def account_rate(campaign: Campaign) -> float:
    """Return the messages or SMS segments a second that its accounts' rates allow."""
    if channels.spec_for(campaign.channel).is_stored:
        return _ITEMS_PER_SECOND
    return sum(account.rate for account in carriers(campaign) if not account.disabled)


def composer(campaign: Campaign, template_version: TemplateVersion) -> Composer:
    """Return the composer that workers will render the campaign with."""
    notification = Notification(
        type=campaign.type,
        template_version=template_version,
        data={},
        variable_names=row_variables.names(campaign),
        tracked=campaign.track,
    )
    return Composer(notification, Channel(campaign.channel), is_preview=True)


def render(
    composer: Composer, person: Contact, locale: str = "", variables: tuple[Any, ...] = ()
) -> Content:
    return composer.compose(person, variables, False, locale=locale)[1]


def _segments(campaign: Campaign, examples: list[list[Contact]]) -> float:
    """Return the SMS segments for all the examples, as an average over the variants."""
    totals = [
        _segments_in(campaign, template_version, examples)
        for template_version in campaign.template_versions
    ]
    return fmean(totals, [variant.weight for variant in campaign.variant_list] or None)


def _segments_in(
    campaign: Campaign, template_version: TemplateVersion, examples: list[list[Contact]]
) -> int:
    total, renderer = 0, composer(campaign, template_version)
    variables = row_variables.for_trial(campaign, [contacts[0].recipient for contacts in examples])
    for person, *_ in examples:
        with suppress(TemplateFault):
            content = render(renderer, person, variables=variables[person.recipient])
            total += channels.spec_for(campaign.channel).segments(content) or 0
    return total
