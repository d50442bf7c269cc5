from celery import shared_task

from campaigns.sending import surveys
from notifier.runtime.errands import Errand


@shared_task(name="campaigns.survey", base=Errand, at_once=4)
def survey(campaign_id: int) -> None:
    surveys.survey(campaign_id)
