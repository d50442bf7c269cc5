"""The provider accounts' tables."""

from django.db import models


class Account(models.Model):
    """The settings of a provider account that can change without a restart."""

    id = models.SmallAutoField(primary_key=True)
    name = models.CharField(max_length=100, unique=True)
    disabled = models.BooleanField(default=False)
    rate = models.FloatField(
        null=True, blank=True, help_text="Per second. Leave empty to use the providers file's."
    )
    fault = models.TextField(blank=True, help_text="Why the provider refuses this account.")
    fault_since = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "provider account"
        constraints = [
            models.CheckConstraint(
                condition=models.Q(rate__gt=0),
                name="account_rate_is_positive",
                violation_error_message="The rate must be above zero. To stop, disable it.",
            )
        ]

    def __str__(self) -> str:
        return self.name


class StandbyBucket(models.Model):
    """An account's token bucket for critical messages while Redis is away."""

    account = models.OneToOneField(
        Account, models.CASCADE, primary_key=True, related_name="standby"
    )
    tokens = models.FloatField()
    filled_at = models.DateTimeField()
    used_until = models.DateTimeField(help_text="Until then, Redis's bucket leaves it a share.")
    open_until = models.DateTimeField()
    failures = models.IntegerField()

    def __str__(self) -> str:
        return f"Standby bucket of account {self.pk}"
