from celery import shared_task

from campaigns.managing import running
from campaigns.results import counting
from campaigns.sending import surveys
from notifier.runtime.periodic import at_most, tick_task

tick_task("campaigns.advance", running.advance_campaigns, counting.count_engagement)


@shared_task(name="campaigns.survey")
@at_most(4)
def survey(campaign_id: int) -> None:
    surveys.survey(campaign_id)
