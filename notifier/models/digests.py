"""The tables that tie notifications into digests."""

from django.db import models

from notifier.codes import Reason, reason_choices
from notifier.models.notifications import Notification


class Digest(models.Model):
    """The settings of a notification that is a digest."""

    notification = models.OneToOneField(
        Notification, models.CASCADE, primary_key=True, related_name="+"
    )
    group = models.UUIDField(help_text="A hash of all that its events must have in common.")
    closes_at = models.DateTimeField()
    max_items = models.SmallIntegerField()

    class Meta:
        indexes = [models.Index(fields=["group", "closes_at"], name="digest_group")]

    def __str__(self) -> str:
        return f"Digest {self.pk}"


class DigestItem(models.Model):
    """Ties a notification to the digest that carries it. These rows' ids give the items' order."""

    notification = models.OneToOneField(Notification, models.CASCADE, related_name="+")
    digest = models.ForeignKey(Notification, models.CASCADE, related_name="+", db_index=False)
    left_out = models.SmallIntegerField(
        choices=reason_choices, db_default=Reason.NONE, help_text="Why the digest goes without it."
    )

    class Meta:
        indexes = [models.Index(fields=["digest", "id"], name="digest_event_order")]

    def __str__(self) -> str:
        return f"Event {self.notification_id} of digest {self.digest_id}"
