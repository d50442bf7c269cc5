"""Notification types, with their templates and layouts."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from notifier.codes import Priority, channel_choices


class TemplateVersion(models.Model):
    """One version of a set of templates. It never changes, so workers compile it once."""

    id = models.AutoField(primary_key=True)
    type = models.ForeignKey(
        "NotificationType",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="versions",
        help_text="Empty when the wording belongs to one send, such as a campaign.",
    )
    version = models.PositiveIntegerField()
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    variant = models.CharField(
        max_length=50, blank=True, default="", db_default="", help_text="Its name, if it is one."
    )
    group = models.SmallIntegerField(
        null=True, blank=True, help_text="For a variant, the group that its deliveries count in."
    )

    def __str__(self) -> str:
        return f"Version {self.version}"


class Template(models.Model):
    id = models.AutoField(primary_key=True)
    template_version = models.ForeignKey(TemplateVersion, models.CASCADE, related_name="templates")
    channel = models.SmallIntegerField(choices=channel_choices)
    locale = models.CharField(max_length=35)
    parts = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["template_version", "channel", "locale"], name="template_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_channel_display()} in {self.locale}"


class Layout(models.Model):
    """Text that templates share, such as the frame of every mail."""

    id = models.AutoField(primary_key=True)
    key = models.CharField(max_length=100, unique=True)
    # Those of its latest version.
    version = models.PositiveIntegerField(default=0)
    source = models.TextField()

    def __str__(self) -> str:
        return self.key


class LayoutVersion(models.Model):
    id = models.AutoField(primary_key=True)
    layout = models.ForeignKey(Layout, models.CASCADE, related_name="versions")
    version = models.PositiveIntegerField()
    source = models.TextField()
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["layout", "version"], name="layout_version_key")
        ]

    def __str__(self) -> str:
        return f"Version {self.version}"


class NotificationType(models.Model):
    """The policy for one kind of notification."""

    class ChannelMode(models.TextChoices):
        ALL = "all", "Every channel"
        FIRST = "first", "The first that the person has"

    class OnUnknown(models.TextChoices):
        RESEND = "resend", "Send a copy"
        HOLD = "hold", "Wait for a receipt or a person"

    id = models.SmallAutoField(primary_key=True)
    key = models.CharField(max_length=100, unique=True)
    priority = models.SmallIntegerField(choices=Priority)
    channels = ArrayField(models.SmallIntegerField(choices=channel_choices))
    channel_mode = models.CharField(max_length=10, choices=ChannelMode, default=ChannelMode.ALL)
    ttl_seconds = models.PositiveIntegerField()
    max_attempts = models.PositiveSmallIntegerField()
    retry_seconds = models.FloatField(help_text="The wait before the first retry. It then doubles.")
    fallback_channel = models.SmallIntegerField(choices=channel_choices, null=True, blank=True)
    fallback_after_seconds = models.PositiveIntegerField(null=True, blank=True)
    on_unknown = models.CharField(max_length=10, choices=OnUnknown, default=OnUnknown.RESEND)
    category = models.CharField(max_length=100, blank=True, default="", db_default="")
    mandatory = models.BooleanField(default=False)
    default_enabled = models.BooleanField(default=True)
    secret = models.BooleanField(default=False)
    cap_count = models.PositiveIntegerField(null=True, blank=True)
    cap_seconds = models.PositiveIntegerField(null=True, blank=True)
    limits = models.JSONField(
        default=list, blank=True, help_text="Each is {per, count, perSeconds}."
    )
    labels = models.JSONField(default=dict, blank=True, help_text="Its name for people, by locale.")
    quiet_hours = models.BooleanField(
        default=True, help_text="Whether it waits for them, if it is bulk."
    )
    hidden = models.BooleanField(default=False, help_text="Left off the preference page.")
    digest = models.JSONField(
        null=True, blank=True, help_text="How it gathers digests, as the API gives it."
    )
    trigger = models.JSONField(
        null=True, blank=True, help_text="The event that schedules it, as the API gives it."
    )
    trigger_revision = models.IntegerField(
        default=0, db_default=0, help_text="Raised to stop all who wait on its trigger."
    )
    paused = models.BooleanField(default=False)
    template_version = models.ForeignKey(
        TemplateVersion, models.SET_NULL, null=True, related_name="+"
    )

    def __str__(self) -> str:
        return self.key
