"""Keeps a campaign's totals, and deletes the rest once its deliveries have been dropped."""

from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from campaigns.models import Campaign
from campaigns.sending import progress
from notifier.deliveries import partitions
from notifier.fanout import control, counts
from notifier.housekeeping import retention

# Bounces and other receipts can move the counts for some days after the end.
_RECEIPTS_COME_FOR = timedelta(days=3)
_CAMPAIGNS_A_ROUND = 200


def prune_campaigns() -> None:
    recent = Campaign.objects.filter(ended_at__gt=timezone.now() - _RECEIPTS_COME_FOR)
    for campaign in recent:
        recent.filter(pk=campaign.pk).update(totals=asdict(progress.counts(campaign)))

    holding_on = (
        Q(notification__isnull=False)
        | Q(recipient_list__isnull=False)
        | Q(member_count__gt=0)
        | Q(exclusions__isnull=False)
    )
    old = Campaign.objects.filter(holding_on, ended_at__lt=retention.horizon())
    without_deliveries = old.exclude(notification__day__in=partitions.days())
    for pk in without_deliveries.values_list("pk", flat=True).distinct()[:_CAMPAIGNS_A_ROUND]:
        _delete_working_data(pk)


@transaction.atomic
def _delete_working_data(campaign_id: int) -> None:
    """Delete a campaign's working data.

    Its name, templates, totals, results, chart and log stay.
    """
    campaign = Campaign.objects.select_for_update(no_key=True).get(pk=campaign_id)
    campaign.totals, notification = asdict(progress.counts(campaign)), campaign.notification
    campaign.group_totals = counts.by_group(campaign.send_id) or campaign.group_totals
    campaign.members.all().delete()
    campaign.exclusions.all().delete()
    campaign.waves.all().delete()
    campaign.notification, campaign.recipient_list, campaign.member_count = None, None, 0
    campaign.save()
    if notification:
        control.remove([notification.pk])
