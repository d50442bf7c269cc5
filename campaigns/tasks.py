from celery import shared_task

from campaigns.sending import surveys


@shared_task(name="campaigns.survey")
def survey(campaign_id: int) -> None:
    surveys.survey(campaign_id)
