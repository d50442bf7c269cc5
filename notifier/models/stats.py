"""The counters behind the overview. They name nobody, so retention and erasure leave them."""

from django.db import models


class DailyCount(models.Model):
    """One metric's total for a UTC day.

    Type, channel and account are 0 where they are not known. They are no foreign keys, since
    nulls would not collide in the unique key.
    """

    day = models.DateField()
    type = models.SmallIntegerField()
    channel = models.SmallIntegerField()
    account = models.SmallIntegerField()
    has_receipts = models.BooleanField(help_text="Whether the account had them at the time.")
    metric = models.SmallIntegerField(help_text="A delivery's `Status`, or a `Metric`.")
    reason = models.SmallIntegerField()
    value = models.DecimalField(max_digits=30, decimal_places=10)

    class Meta:
        default_permissions = ["view"]
        verbose_name = verbose_name_plural = "overview"
        constraints = [
            models.UniqueConstraint(
                fields=["day", "type", "channel", "account", "has_receipts", "metric", "reason"],
                name="dailycount_key",
            )
        ]

    def __str__(self) -> str:
        return f"Count {self.pk}"
