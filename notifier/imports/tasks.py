from celery import shared_task

from notifier.imports import background


@shared_task(name="notifier.import_uploads")
def import_uploads() -> None:
    background.import_all()
