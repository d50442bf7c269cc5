from django.db import models
from django.db.models.functions import Now


class LoginAttempt(models.Model):
    """A staff login that has not succeeded. Kept here, so that on-call gets in without Redis."""

    username = models.CharField(max_length=150, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    made_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        verbose_name = "failed login"

    def __str__(self) -> str:
        return f"{self.username} from {self.address}"
