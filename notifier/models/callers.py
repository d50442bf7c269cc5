"""The services that call the API, and their keys."""

import base64
import re
import secrets
from urllib.parse import urlsplit

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models


def new_callback_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()


def validate_callback_url(url: str) -> None:
    """Check a callback URL, which unlike in Django's validator may name a host without a dot."""
    try:
        parts = urlsplit(url)
        valid = re.fullmatch(r"https?://[!-~]+", url) and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValidationError("Enter an http or https URL, such as https://example.com/hook.")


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
    callback_url = models.CharField(
        "callback URL",
        max_length=1000,
        blank=True,
        db_default="",
        validators=[validate_callback_url],
        help_text="Gets the outcomes of this caller's notifications. Leave empty for none.",
    )
    callback_secret = models.CharField(
        max_length=100,
        default=new_callback_secret,
        editable=False,
        help_text="The receiver verifies callbacks with this, as Standard Webhooks.",
    )
    callback_fault = models.TextField(
        blank=True, db_default="", editable=False, help_text="Why the latest callback failed."
    )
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
