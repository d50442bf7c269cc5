from celery import shared_task

from matches import firing


@shared_task(name="matches.fire")
def fire(job_id: int, version: int) -> None:
    firing.fire(job_id, version)
