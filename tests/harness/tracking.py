"""Following tracked links and reporting events, as people and their apps do."""

import re
from html import unescape

from django.conf import settings
from django.test import Client

from campaigns.models import Campaign as CampaignRow
from campaigns.results import counting, tables
from notifier.tracking import clicks


def links_in(mail):
    return list(map(unescape, re.findall(r'href="([^"]*)"', mail["html"])))


def follow(link, method="GET", **headers):
    assert link.startswith(settings.NOTIFIER_PUBLIC_URL)
    return Client().generic(method, link.removeprefix(settings.NOTIFIER_PUBLIC_URL), **headers)


def tallies(campaign):
    """Each group's (opened, clicked, converted), once all that is waiting has been counted."""
    assert clicks.flush(30)
    counting.count_engagement()
    return tables.engagement_by_group(CampaignRow.objects.get(pk=campaign.id))
