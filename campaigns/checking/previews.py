"""Shows a campaign as real recipients will get it, on screen or as a test send."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction

from campaigns.checking import estimates
from campaigns.models import Action, Campaign
from campaigns.targeting import row_variables
from notifier import channels
from notifier.channels.content import Content
from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.models import Recipient, TemplateVersion
from notifier.notifications import intake
from notifier.people import recipients
from notifier.people.contacts import NOBODY, Contact
from notifier.people.contacts import load as load_contacts
from notifier.templating import merge_tags, template_versions
from notifier.templating.locales import DEFAULT_LOCALE
from notifier.templating.rendering import TemplateFault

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
        return channels.spec_for(self.channel).segments(self.content) if self.content else None

    @property
    def parts(self) -> dict[str, Any] | None:
        return channels.spec_for(self.channel).parts_of(self.content) if self.content else None


def warnings(campaign: Campaign) -> list[str]:
    return [
        f"In “{template_version.variant}”: {warning}" if template_version.variant else warning
        for template_version in campaign.template_versions
        for warning in merge_tags.warnings(template_versions.as_templates(template_version))
    ]


def of_audience(
    campaign: Campaign, examples: list[list[Contact]], locale: str | None = None
) -> list[Preview]:
    """Preview each variant and locale, as someone who will get that locale if there is anyone."""
    return [
        preview
        for template_version in campaign.template_versions
        for preview in of_template_version(campaign, template_version, examples, locale)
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


def of_template_version(
    campaign: Campaign,
    template_version: TemplateVersion,
    examples: list[list[Contact]],
    locale: str | None = None,
) -> list[Preview]:
    written = template_versions.on_channel(template_version.pk, campaign.channel)

    def nearest(locale: str) -> str:
        template = template_versions.nearest(written, locale)
        return template.locale if template else DEFAULT_LOCALE

    by_locale = {contacts[0].locale: contacts[0] for contacts in reversed(examples)}
    readers = {nearest(own): person for own, person in by_locale.items()}
    anyone = examples[0][0] if examples else NOBODY
    wanted = {}
    for written_in in [nearest(locale)] if locale else written:
        person = readers.get(written_in, anyone)
        # Someone who reads `en-GB` gets the `en` wording, with British dates.
        own = person.locale if written_in in readers else written_in
        wanted[written_in] = person, locale or own
    return _render(campaign, template_version, wanted)


def _render(
    campaign: Campaign, template_version: TemplateVersion, readers: dict[str, tuple[Contact, str]]
) -> list[Preview]:
    """Render each locale's wording for a person, in the locale that they would get it in."""
    keys = [person.recipient for person, _ in readers.values()]
    user_ids = dict(Recipient.objects.filter(pk__in=keys).values_list("pk", "user_id"))
    composer, variables = (
        estimates.composer(campaign, template_version),
        row_variables.for_trial(campaign, keys),
    )
    previews = []
    for written_in, (person, locale) in readers.items():
        preview = Preview(
            campaign.channel, written_in, user_ids.get(person.recipient), template_version.variant
        )
        try:
            content = estimates.render(composer, person, locale, variables[person.recipient])
        except TemplateFault as fault:
            previews.append(replace(preview, fault=fault))
        else:
            previews.append(replace(preview, content=content))
    return previews


def check(campaign: Campaign, examples: list[list[Contact]]) -> None:
    """Refuse templates that fail, in any variant, for anyone in a sample of the audience."""
    variables = row_variables.for_trial(campaign, [contacts[0].recipient for contacts in examples])
    for template_version in campaign.template_versions:
        composer = estimates.composer(campaign, template_version)
        deadline = time.thread_time() + _CHECK_SECONDS
        for person, *_ in examples:
            try:
                estimates.render(composer, person, variables=variables[person.recipient])
            except TemplateFault:
                locale = person.locale or DEFAULT_LOCALE
                [preview] = of_template_version(campaign, template_version, [[person]], locale)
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
        place = campaign.template_versions.index(campaign.template_version_named(preview.variant))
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
    wanted = [campaign.template_version_named(variant)] if variant else campaign.template_versions
    testers = {tester.user_id: tester for tester in Recipient.objects.filter(user_id__in=user_ids)}
    for user_id in user_ids:
        if user_id not in testers:
            raise Refusal("unknown_user", f"No user has the id {user_id}.", field="userIds")
        for preview in of_user(campaign, user_id, locale):
            if preview.fault and (not variant or preview.variant == variant):
                raise _refusal(campaign, preview)
    names = row_variables.names(campaign)
    variables = row_variables.for_trial(campaign, [tester.pk for tester in testers.values()])
    ids = []
    for template_version in wanted:
        ids += intake.accept_test(
            campaign.type,
            template_version,
            Channel(campaign.channel),
            [testers[user_id] for user_id in user_ids],
            origin={"testOfCampaignId": campaign.public_id},
            locale=locale or "",
            data={key: dict(zip(names, own, strict=True)) for key, own in variables.items()},
        )
    whom = "1 person" if len(testers) == 1 else f"{len(testers)} people"
    campaign.note(Action.Kind.TESTED, author, f"To {whom}.")
    return ids
