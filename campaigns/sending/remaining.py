"""Samples who is still to get a campaign, whose counts are of the audience as planned."""

from bisect import bisect_left

from campaigns.models import Campaign
from campaigns.targeting.selection import Sample
from notifier.sql import Statements

SQL = Statements(__file__)


def among(campaign: Campaign, found: Sample) -> Sample:
    """Narrow a sample of the campaign's audience to the people whose turn is still to come."""
    if not (notification := campaign.notification) or not found.keys:
        return found
    keys = SQL.column(
        "without_delivery",
        recipients=found.keys,
        notification=notification.pk,
        day=notification.day,
    )
    if not campaign.local_time:
        # Someone who joined behind the send is not reached, unless a last pass follows.
        edges = [edge for row in SQL.rows("passed", notification=notification.pk) for edge in row]
        keys = [key for key in keys if bisect_left(edges, key) % 2 == 0]
    return found._replace(keys=keys)
