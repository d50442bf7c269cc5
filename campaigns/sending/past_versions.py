"""Tells the template versions that went out from those that were only written."""

from collections.abc import Iterable

from campaigns.models import Action, Campaign, PastTemplateVersion
from notifier.models import TemplateVersion

_SETS_IT_GOING = [Action.Kind.RESUMED, Action.Kind.APPROVED, Action.Kind.RETRIED]


def unsent(
    campaign: Campaign, template_versions: Iterable[TemplateVersion]
) -> list[TemplateVersion]:
    """Return the versions that were written since the campaign was last set going."""
    if not campaign.launched_at:
        return []
    action = campaign.actions.filter(kind__in=_SETS_IT_GOING).first()
    since = max(campaign.launched_at, action.at) if action else campaign.launched_at
    return [
        template_version
        for template_version in template_versions
        if template_version.created_at > since
    ]


def keep(campaign: Campaign, before: list[TemplateVersion]) -> None:
    """Record the versions that a campaign had sent. Call it after an edit in mid send."""
    passed_over = {*campaign.template_versions, *unsent(campaign, before)}
    PastTemplateVersion.objects.bulk_create(
        PastTemplateVersion(campaign=campaign, template_version=template_version)
        for template_version in before
        if template_version not in passed_over
    )
