"""Shows a campaign as real recipients will get it, on screen or as a test send."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from campaigns.checking import estimates
from campaigns.models import Action, Campaign
from campaigns.targeting import row_facts
from notifier import channels
from notifier.channels.content import Content
from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.models import Recipient
from notifier.notifications import intake
from notifier.people import recipients
from notifier.people.contacts import NOBODY, Contact
from notifier.people.contacts import load as load_contacts
from notifier.wording import merge_tags, wordings
from notifier.wording.rendering import TemplateFault

MAX_TESTERS = 20

# Of processor time, so that a busy machine checks as many people as an idle one.
_CHECK_SECONDS = 0.2
_ROW = re.compile(r"row\b\W*(\w*)")


@dataclass(frozen=True)
class Preview:
    channel: int
    locale: str
    user_id: str | None
    content: Content | None = None
    fault: TemplateFault | None = None

    @property
    def segments(self) -> int | None:
        return channels.of(self.channel).segments(self.content) if self.content else None

    @property
    def parts(self) -> dict[str, Any] | None:
        return channels.of(self.channel).parts_of(self.content) if self.content else None


def locales(campaign: Campaign) -> dict[int, str]:
    """The locales that it is written in, by the id of their template."""
    written = wordings.on_channel(campaign.wording_id, campaign.channel)
    return {template.id: locale for locale, template in written.items()}


def locale_for(campaign: Campaign, locale: str) -> str:
    """The locale of the template that someone with this locale gets."""
    template = wordings.pick(campaign.wording_id, campaign.channel, locale)
    return template.locale if template else wordings.DEFAULT_LOCALE


def warnings(campaign: Campaign) -> list[str]:
    return merge_tags.warnings(wordings.as_templates(campaign.wording))


def of_audience(
    campaign: Campaign, examples: list[list[Contact]], locale: str | None = None
) -> list[Preview]:
    """One for each locale, as someone who will get that locale if there is anyone."""
    by_locale = {contacts[0].locale: contacts[0] for contacts in reversed(examples)}
    readers = {locale_for(campaign, own): person for own, person in by_locale.items()}
    anyone = examples[0][0] if examples else NOBODY
    wanted = [locale_for(campaign, locale)] if locale else locales(campaign).values()
    return _render(campaign, {locale: readers.get(locale, anyone) for locale in wanted})


def of_user(campaign: Campaign, user_id: str, locale: str | None = None) -> list[Preview]:
    """What this person would get, in their own locale unless another is given."""
    key = recipients.get(user_id).pk
    person = load_contacts([key], Channel(campaign.channel), attributes=True)[key][0]
    return _render(campaign, {locale_for(campaign, locale or person.locale): person})


def _render(campaign: Campaign, readers: dict[str, Contact]) -> list[Preview]:
    named = Recipient.objects.filter(pk__in=[person.recipient for person in readers.values()])
    user_ids, composer = dict(named.values_list("pk", "user_id")), estimates.composer(campaign)
    facts = row_facts.for_trial(campaign, [person.recipient for person in readers.values()])
    previews = []
    for locale, person in readers.items():
        user_id = user_ids.get(person.recipient)
        try:
            content = estimates.render(composer, person, locale, facts[person.recipient])
        except TemplateFault as fault:
            previews.append(Preview(campaign.channel, locale, user_id, fault=fault))
        else:
            previews.append(Preview(campaign.channel, locale, user_id, content))
    return previews


def check(campaign: Campaign, examples: list[list[Contact]]) -> None:
    """Refuses wording that fails for anyone in a sample of the audience."""
    facts = row_facts.for_trial(campaign, [contacts[0].recipient for contacts in examples])
    composer, deadline = estimates.composer(campaign), time.thread_time() + _CHECK_SECONDS
    for contacts in examples:
        try:
            estimates.render(composer, contacts[0], facts=facts[contacts[0].recipient])
        except TemplateFault:
            reader = {locale_for(campaign, contacts[0].locale): contacts[0]}
            raise _refusal(campaign, _render(campaign, reader)[0]) from None
        if time.thread_time() > deadline:
            break
    # A locale that nobody in the sample reads can still be wrong for whoever does.
    for preview in of_audience(campaign, examples):
        variable = preview.fault.variable if preview.fault else ""
        if variable and not _is_personal(campaign, variable):
            raise _refusal(campaign, preview)


def _refusal(campaign: Campaign, preview: Preview) -> Refusal:
    fault = preview.fault or TemplateFault("It cannot be rendered.")
    whom = f" for user {preview.user_id}" if preview.user_id else ""
    detail = f"The {preview.locale} wording fails{whom}: {fault}"
    if _is_personal(campaign, fault.variable):
        detail += f' Give it a default, as in {{{{ {fault.variable} | default("…") }}}}.'
    elif _ROW.match(fault.variable):
        known = ", ".join(_columns(campaign))
        detail += (
            f" Its list's columns are: {known}." if known else " It needs a list with columns."
        )
    path = ["templates", preview.locale, Channel(campaign.channel).code, fault.part]
    return Refusal("template_error", detail, field=".".join(filter(None, path)))


def _is_personal(campaign: Campaign, variable: str) -> bool:
    """Whether some people may have it, and others not."""
    cell = _ROW.match(variable)
    return variable.startswith(("user.", "user[")) or bool(cell and cell[1] in _columns(campaign))


def _columns(campaign: Campaign) -> list[str]:
    return campaign.recipient_list.columns if campaign.recipient_list else []


@transaction.atomic
def send_test(
    campaign: Campaign, user_ids: Sequence[str], *, author: str, locale: str | None = None
) -> list[str]:
    """Sends it to these people as single notifications, which its counts leave out."""
    testers = {tester.user_id: tester for tester in Recipient.objects.filter(user_id__in=user_ids)}
    for user_id in user_ids:
        if user_id not in testers:
            raise Refusal("unknown_user", f"No user has the id {user_id}.", field="userIds")
        if (preview := of_user(campaign, user_id, locale)[0]).fault:
            raise _refusal(campaign, preview)
    names = row_facts.names(campaign)
    facts = row_facts.for_trial(campaign, [tester.pk for tester in testers.values()])
    ids = intake.accept_test(
        campaign.type,
        campaign.wording,
        Channel(campaign.channel),
        [testers[user_id] for user_id in user_ids],
        origin={"testOfCampaignId": campaign.public_id},
        locale=locale or "",
        data={key: dict(zip(names, own, strict=True)) for key, own in facts.items()},
    )
    campaign.note(
        Action.Kind.TESTED, author, "To 1 person." if len(ids) == 1 else f"To {len(ids)} people."
    )
    return ids
