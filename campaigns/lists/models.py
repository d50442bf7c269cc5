"""The tables of lists and their members."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from notifier.models import Recipient


class RecipientList(models.Model):
    id = models.AutoField(primary_key=True)
    key = models.CharField(max_length=200, unique=True, help_text="The caller's id for it.")
    size = models.IntegerField(default=0, editable=False)
    columns = ArrayField(
        models.TextField(),
        default=list,
        db_default=[],
        blank=True,
        help_text="The names in its members' rows.",
    )
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name = "list"

    def __str__(self) -> str:
        return self.key


class ListMember(models.Model):
    pk = models.CompositePrimaryKey("list", "recipient")
    # Without constraints, whose triggers would run for each of ten million rows.
    list = models.ForeignKey(
        RecipientList, models.CASCADE, related_name="members", db_index=False, db_constraint=False
    )
    recipient = models.ForeignKey(Recipient, models.CASCADE, related_name="+", db_constraint=False)
    cells = models.TextField(null=True, blank=True, help_text="Their row, as a JSON object.")

    def __str__(self) -> str:
        return f"Recipient {self.recipient_id} in list {self.list_id}"
