from importlib import import_module

from django.apps import AppConfig


class CampaignsConfig(AppConfig):
    name = "campaigns"
    verbose_name = "Marketing"

    def ready(self) -> None:
        # These register the audience, list uploads, steps of the tick and the tidy, and a task.
        import_module("campaigns.audiences")
        import_module("campaigns.lists.membership")
        import_module("campaigns.tasks")
