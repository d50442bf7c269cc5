from importlib import import_module

from django.apps import AppConfig, apps
from django.db.models.signals import pre_migrate

from config.database.upgrading import refuse_while_older_processes_run


class ProjectConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        # The signal is sent once for each app that has models.
        pre_migrate.connect(refuse_while_older_processes_run, apps.get_app_config("notifier"))
        # Any process may publish a task, so each needs the configured Celery app.
        import_module("config.celery")
