"""Staff logins and identities."""

from django.conf import settings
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


class StaffIdentity(models.Model):
    """Who a member of staff is at the identity provider, which then decides their groups."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="identity"
    )
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        verbose_name_plural = "staff identities"
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="staff_identity_key")
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"
