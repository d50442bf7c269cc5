from django.contrib.postgres.fields import ArrayField
from django.db import models


class Scope(models.TextChoices):
    SEND = "send"
    USERS = "users"
    TYPES = "types"
    MATCHES = "matches"
    CAMPAIGNS = "campaigns"


class Caller(models.Model):
    """A service that calls the API. Idempotency keys belong to it, so its keys can rotate."""

    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=100, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class ApiKey(models.Model):
    caller = models.ForeignKey(Caller, models.CASCADE, related_name="keys")
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scopes = ArrayField(models.CharField(max_length=20, choices=Scope))
    requests_per_minute = models.PositiveIntegerField(
        null=True, blank=True, help_text="Leave empty for the site's default."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.prefix}…"
