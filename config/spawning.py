"""Lets Celery's pool spawn its processes, as it does on macOS, instead of forking them."""

import django
from celery.loaders.app import AppLoader
from django.apps import apps


class DjangoLoader(AppLoader):
    def init_worker(self) -> None:
        if not apps.ready:
            django.setup()
        super().init_worker()
