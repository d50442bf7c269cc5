from celery import shared_task

from matches import firing
from notifier.runtime.periodic import tick_task

tick_task("matches.fire_due", firing.claim_due_jobs)


@shared_task(name="matches.fire")
def fire(job_id: int, version: int) -> None:
    firing.fire(job_id, version)
