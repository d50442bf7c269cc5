"""Shows a campaign as real recipients will get it, on screen or as a test send."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction

from campaigns.checking import estimates
from campaigns.models import Action, Campaign
from campaigns.targeting import row_facts
from notifier import channels
from notifier.channels.content import Content
from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.models import Recipient, Wording
from notifier.notifications import intake
from notifier.people import recipients
from notifier.people.contacts import NOBODY, Contact
from notifier.people.contacts import load as load_contacts
from notifier.wording import merge_tags, wordings
from notifier.wording.locales import DEFAULT_LOCALE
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
    variant: str
    content: Content | None = None
    fault: TemplateFault | None = None

    @property
    def segments(self) -> int | None:
        return channels.of(self.channel).segments(self.content) if self.content else None

    @property
    def parts(self) -> dict[str, Any] | None:
        return channels.of(self.channel).parts_of(self.content) if self.content else None


def warnings(campaign: Campaign) -> list[str]:
    return [
        f"In “{wording.variant}”: {warning}" if wording.variant else warning
        for wording in campaign.wordings
        for warning in merge_tags.warnings(wordings.as_templates(wording))
    ]


def of_audience(
    campaign: Campaign, examples: list[list[Contact]], locale: str | None = None
) -> list[Preview]:
    """Preview each variant and locale, as someone who will get that locale if there is anyone."""
    return [
        preview
        for wording in campaign.wordings
        for preview in of_wording(campaign, wording, examples, locale)
    ]


def of_user(campaign: Campaign, user_id: str, locale: str | None = None) -> list[Preview]:
    """Preview each variant as this person would get it, or in another locale if given."""
    return of_audience(campaign, *as_example(campaign, user_id, locale))


def as_example(
    campaign: Campaign, user_id: str, locale: str | None = None
) -> tuple[list[list[Contact]], str]:
    """Return the examples and the locale with which to preview as this person."""
    key = recipients.get(user_id).pk
    person = load_contacts([key], Channel(campaign.channel), attributes=True)[key][0]
    return [[person]], locale or person.locale or DEFAULT_LOCALE


def of_wording(
    campaign: Campaign, wording: Wording, examples: list[list[Contact]], locale: str | None = None
) -> list[Preview]:
    written = wordings.on_channel(wording.pk, campaign.channel)

    def nearest(locale: str) -> str:
        template = wordings.nearest(written, locale)
        return template.locale if template else DEFAULT_LOCALE

    by_locale = {contacts[0].locale: contacts[0] for contacts in reversed(examples)}
    readers = {nearest(own): person for own, person in by_locale.items()}
    anyone = examples[0][0] if examples else NOBODY
    wanted = [nearest(locale)] if locale else list(written)
    return _render(campaign, wording, {locale: readers.get(locale, anyone) for locale in wanted})


def _render(campaign: Campaign, wording: Wording, readers: dict[str, Contact]) -> list[Preview]:
    keys = [person.recipient for person in readers.values()]
    user_ids = dict(Recipient.objects.filter(pk__in=keys).values_list("pk", "user_id"))
    composer, facts = estimates.composer(campaign, wording), row_facts.for_trial(campaign, keys)
    previews = []
    for locale, person in readers.items():
        preview = Preview(campaign.channel, locale, user_ids.get(person.recipient), wording.variant)
        try:
            content = estimates.render(composer, person, locale, facts[person.recipient])
        except TemplateFault as fault:
            previews.append(replace(preview, fault=fault))
        else:
            previews.append(replace(preview, content=content))
    return previews


def check(campaign: Campaign, examples: list[list[Contact]]) -> None:
    """Refuse templates that fail, in any variant, for anyone in a sample of the audience."""
    facts = row_facts.for_trial(campaign, [contacts[0].recipient for contacts in examples])
    for wording in campaign.wordings:
        composer = estimates.composer(campaign, wording)
        deadline = time.thread_time() + _CHECK_SECONDS
        for person, *_ in examples:
            try:
                estimates.render(composer, person, facts=facts[person.recipient])
            except TemplateFault:
                locale = person.locale or DEFAULT_LOCALE
                [preview] = of_wording(campaign, wording, [[person]], locale)
                raise _refusal(campaign, preview) from None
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
    which = f" of “{preview.variant}”" if preview.variant else ""
    detail = f"The {preview.locale} wording{which} fails{whom}: {fault}"
    if _is_personal(campaign, fault.variable):
        detail += f' Give it a default, as in {{{{ {fault.variable} | default("…") }}}}.'
    elif _ROW.match(fault.variable):
        known = ", ".join(_columns(campaign))
        detail += (
            f" Its list's columns are: {known}." if known else " It needs a list with columns."
        )
    path = ["templates", preview.locale, Channel(campaign.channel).code, fault.part]
    if preview.variant:
        place = campaign.wordings.index(campaign.wording_named(preview.variant))
        path = [f"variants[{place}]", *path]
    return Refusal("template_error", detail, field=".".join(filter(None, path)))


def _is_personal(campaign: Campaign, variable: str) -> bool:
    """Return whether some people may have a variable, and others not."""
    cell = _ROW.match(variable)
    return variable.startswith(("user.", "user[")) or bool(cell and cell[1] in _columns(campaign))


def _columns(campaign: Campaign) -> list[str]:
    return campaign.recipient_list.columns if campaign.recipient_list else []


@transaction.atomic
def send_test(
    campaign: Campaign,
    user_ids: Sequence[str],
    *,
    author: str,
    locale: str | None = None,
    variant: str | None = None,
) -> list[str]:
    """Send each variant, or one, as single notifications, which its counts leave out."""
    wanted = [campaign.wording_named(variant)] if variant else campaign.wordings
    testers = {tester.user_id: tester for tester in Recipient.objects.filter(user_id__in=user_ids)}
    for user_id in user_ids:
        if user_id not in testers:
            raise Refusal("unknown_user", f"No user has the id {user_id}.", field="userIds")
        for preview in of_user(campaign, user_id, locale):
            if preview.fault and (not variant or preview.variant == variant):
                raise _refusal(campaign, preview)
    names = row_facts.names(campaign)
    facts = row_facts.for_trial(campaign, [tester.pk for tester in testers.values()])
    ids = []
    for wording in wanted:
        ids += intake.accept_test(
            campaign.type,
            wording,
            Channel(campaign.channel),
            [testers[user_id] for user_id in user_ids],
            origin={"testOfCampaignId": campaign.public_id},
            locale=locale or "",
            data={key: dict(zip(names, own, strict=True)) for key, own in facts.items()},
        )
    whom = "1 person" if len(testers) == 1 else f"{len(testers)} people"
    campaign.note(Action.Kind.TESTED, author, f"To {whom}.")
    return ids
