from importlib import import_module

from django.apps import AppConfig


class CampaignsConfig(AppConfig):
    name = "campaigns"

    def ready(self) -> None:
        # These register the audience, the steps of the tick and the tidy, and the Celery task.
        import_module("campaigns.audiences")
        import_module("campaigns.tasks")
