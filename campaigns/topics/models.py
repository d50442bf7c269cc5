"""The table of followers. A topic has no row of its own, so it exists while it has followers."""

from django.contrib.postgres.indexes import HashIndex
from django.db import models

from notifier.models import Recipient


class Follower(models.Model):
    pk = models.CompositePrimaryKey("topic", "recipient")
    topic = models.CharField(max_length=200, db_collation="C")
    recipient = models.ForeignKey(Recipient, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        # A B-tree would also give recipients in order, and PostgreSQL might then walk the
        # followers of all topics to find those of a small one.
        indexes = [HashIndex(fields=["recipient"], name="follower_recipient")]

    def __str__(self) -> str:
        return f"Recipient {self.recipient_id} follows {self.topic}"
