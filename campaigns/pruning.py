"""Keeps what a campaign achieved, and lets go of the rest once its history has been removed."""

from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from campaigns import progress
from campaigns.models import Campaign
from notifier.models import Notification
from notifier.sql import Statements

SQL = Statements("campaigns", "campaigns")

# Bounces and other receipts can move the counts for some days after the end.
_RECEIPTS_COME_FOR = timedelta(days=3)


def prune_campaigns() -> None:
    ended = Campaign.objects.exclude(ended_at=None)
    for campaign in ended.filter(ended_at__gt=timezone.now() - _RECEIPTS_COME_FOR):
        ended.filter(pk=campaign.pk).update(totals=asdict(progress.counts(campaign)))

    without_history = ended.filter(
        ~Exists(Notification.objects.filter(pk=OuterRef("notification")))
    )
    holding_on = (
        Q(notification__isnull=False)
        | Q(recipient_list__isnull=False)
        | Q(member_count__gt=0)
        | Q(exclusions__isnull=False)
    )
    for campaign_id in without_history.filter(holding_on).values_list("pk", flat=True).distinct():
        _let_go(campaign_id)


@transaction.atomic
def _let_go(campaign_id: int) -> None:
    """Its name, wording, totals, chart and log stay. Its lists can now be deleted."""
    campaign = Campaign.objects.select_for_update(no_key=True).get(pk=campaign_id)
    SQL.run("clear_members", campaign=campaign_id)
    campaign.exclusions.all().delete()
    campaign.waves.all().delete()
    campaign.notification, campaign.recipient_list, campaign.member_count = None, None, 0
    campaign.save()
