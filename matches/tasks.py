from celery import shared_task

from matches import jobs
from notifier.tick import every_tick

every_tick(jobs.claim_due_jobs)


@shared_task(name="matches.fire")
def fire(job_id: int, version: int) -> None:
    jobs.fire(job_id, version)
