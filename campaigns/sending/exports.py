from campaigns.models import Campaign
from notifier.exports import pages


def deliveries(campaign: Campaign) -> pages.Pages:
    """Return the pages of a campaign's deliveries. It raises at once if they are no longer kept."""
    if campaign.launched_at and not campaign.notification_id:
        raise pages.Gone
    return pages.of_audiences([campaign.send_id] if campaign.launched_at else [])
