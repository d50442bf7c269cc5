from importlib import import_module

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        # Any process may publish a task, so each needs the configured Celery app.
        import_module("config.celery").app.loader.import_default_modules()
