"""Stores a campaign's own templates, or those of each of its variants."""

from collections.abc import Sequence
from typing import NamedTuple

from campaigns.models import Campaign, Variant
from notifier.codes import Channel
from notifier.deliveries import groups
from notifier.errors import Conflict, Invalid, Refusal
from notifier.models import TemplateVersion
from notifier.templating import template_versions

LONGEST_NAME = 50
LOWEST_WEIGHT, HIGHEST_WEIGHT = 0.001, 1_000_000
MOST_HELD_OUT_PERCENT = 99


class Draft(NamedTuple):
    """A variant as it is given."""

    name: str
    weight: float
    templates: template_versions.Templates


def drafts_of(campaign: Campaign) -> list[Draft]:
    return [
        Draft(
            each.template_version.variant,
            each.weight,
            template_versions.as_templates(each.template_version),
        )
        for each in campaign.variant_list
    ]


def write(
    campaign: Campaign,
    templates: template_versions.Templates | None,
    drafts: Sequence[Draft],
    author: str,
) -> None:
    """Give a campaign these variants or, with none, these templates, and save it."""
    if templates is not None and drafts:
        raise Invalid("variants", "Give `templates` or `variants`, not both.")
    if campaign.launched_at:
        _check_same_split(campaign, drafts)
    channel, earlier = Channel(campaign.channel), campaign.template_versions if campaign.pk else []
    if drafts:
        _check_drafts(channel, drafts)
        by_group = {template_version.group: template_version for template_version in earlier}
        written = [
            _save(draft, group, by_group.get(group), author)
            for group, draft in enumerate(drafts, groups.FIRST)
        ]
    elif templates is None:
        raise Invalid("templates", "Give `templates` or `variants`.")
    else:
        _check(channel, templates)
        written = [
            template_versions.save(templates, author=author, previous=next(iter(earlier), None))
        ]
    campaign.template_version = written[0]
    campaign.save()
    campaign.variants.all().delete()
    campaign.variant_list = Variant.objects.bulk_create(
        Variant(campaign=campaign, template_version=template_version, weight=draft.weight)
        for draft, template_version in zip(drafts, written, strict=False)
    )
    if campaign.chosen_variant:
        choose(campaign, campaign.chosen_variant, author)


def choose(campaign: Campaign, name: str, author: str) -> None:
    """Copy a variant for the rest, whose deliveries can then be told from the first wave's."""
    templates = template_versions.as_templates(campaign.template_version_named(name))
    draft = Draft(name, 1, templates)
    campaign.rest_template_version = _save(
        draft, groups.REST, campaign.rest_template_version, author
    )


def _save(
    draft: Draft, group: int, previous: TemplateVersion | None, author: str
) -> TemplateVersion:
    return template_versions.save(
        draft.templates, author=author, previous=previous, variant=draft.name, group=group
    )


def _check_same_split(campaign: Campaign, drafts: Sequence[Draft]) -> None:
    split = [(each.template_version.variant, each.weight) for each in campaign.variant_list]
    if [(draft.name, draft.weight) for draft in drafts] != split:
        detail = "It has begun to send, so it cannot be given variants."
        if split:
            detail = "It has begun to send, so its variants keep their names, weights and order."
        raise Conflict("too_late", detail, field="variants")


def _check_drafts(channel: Channel, drafts: Sequence[Draft]) -> None:
    names = [draft.name.casefold() for draft in drafts]
    for index, draft in enumerate(drafts):
        if names[index] in names[:index]:
            raise Invalid(f"variants[{index}].name", f"Two variants are named “{draft.name}”.")
        try:
            _check(channel, draft.templates)
        except Refusal as refusal:
            detail, field = f"In “{draft.name}”: {refusal}", f"variants[{index}].{refusal.field}"
            raise Refusal(refusal.code, detail, field=field) from None


def _check(channel: Channel, templates: template_versions.Templates) -> None:
    template_versions.check(templates, [channel])
    for locale, by_channel in templates.items():
        if channel.code not in by_channel:
            detail = f"The campaign goes by {channel.code}, and this locale has no wording for it."
            raise Invalid(f"templates.{locale}.{channel.code}", detail)
