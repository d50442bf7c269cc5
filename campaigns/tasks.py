from celery import shared_task

from campaigns.managing import running
from campaigns.results import counting
from campaigns.sending import zone_counts
from notifier.runtime.periodic import at_most, tick_task

tick_task(
    "campaigns.advance",
    running.advance_series,
    running.advance_campaigns,
    counting.count_engagement,
)


@shared_task(name="campaigns.count_zones")
@at_most(4)
def count_zones(campaign_id: int) -> None:
    zone_counts.count_zones(campaign_id)
