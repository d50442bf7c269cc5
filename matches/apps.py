from importlib import import_module

from django.apps import AppConfig


class MatchesConfig(AppConfig):
    name = "matches"

    def ready(self) -> None:
        # These register the audiences, the tick's step and the Celery task.
        import_module("matches.audiences")
        import_module("matches.tasks")
