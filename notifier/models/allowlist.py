"""The people whom a staging deployment may reach."""

from django.contrib.postgres.fields import ArrayField
from django.db import models


class Allowlist(models.Model):
    """At most one row: the last NOTIFIER_ALLOWED_RECIPIENTS that the site or a worker had."""

    names = ArrayField(models.TextField())

    def __str__(self) -> str:
        return f"{len(self.names)} allowed recipients"
