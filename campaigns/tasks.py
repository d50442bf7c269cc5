from celery import shared_task

from campaigns import pruning, running, waves
from notifier.tick import every_tick
from notifier.tidying import every_tidy

every_tick(running.advance_campaigns)
every_tidy(pruning.prune_campaigns)


@shared_task(name="campaigns.survey")
def survey(campaign_id: int) -> None:
    waves.survey(campaign_id)
