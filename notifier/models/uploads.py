"""Uploaded files and their reports."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models.functions import Now


class Upload(models.Model):
    """A file that a worker imports. It is kept here, since the site's disk is not the worker's."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        FINISHED = "finished"
        FAILED = "failed"
        STOPPED = "stopped"

    UNFINISHED = (State.WAITING, State.RUNNING)

    id = models.AutoField(primary_key=True)
    kind = models.CharField(max_length=20)
    target = models.CharField(max_length=200, blank=True, help_text="Such as the list to replace.")
    name = models.CharField("file", max_length=255)
    encoding = models.CharField(max_length=40, blank=True)
    id_column = models.CharField(max_length=200, blank=True, db_default="")
    size = models.BigIntegerField()
    author = models.CharField("uploaded by", max_length=200)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    starts = models.SmallIntegerField(default=0)
    # It waits for that one to end, since the two are about the same thing.
    follows = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="+", db_index=False
    )
    bytes_read = models.BigIntegerField(default=0)
    counts = models.JSONField(default=dict)
    refused = models.BigIntegerField(default=0)
    warnings = models.JSONField(default=list, db_default=[])
    notes = models.JSONField(default=list)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField("uploaded", db_default=Now())
    woken_at = models.DateTimeField(db_default=Now())
    ended_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name


class UploadPart(models.Model):
    """A part of an uploaded file, in the order of ids. Parts are deleted once the import ends."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="parts")
    compressed = models.BinaryField()

    def __str__(self) -> str:
        return f"Part of upload {self.upload_id}"


class RefusedRows(models.Model):
    """A part of an upload's report, in the order of ids."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="refused_rows")
    rows = models.JSONField(help_text="Each is [row, field, error, value].")
    marks = models.JSONField(
        help_text="The rows under the hash of each user id or address that they concern."
    )

    class Meta:
        verbose_name_plural = "refused rows"
        indexes = [
            GinIndex(fields=["marks"], name="refusedrows_marks"),
        ]

    def __str__(self) -> str:
        return f"Refused rows of upload {self.upload_id}"


class Tombstone(models.Model):
    """An erased person's hashes, which keep an import that is under way from bringing them back."""

    user_id_hash = models.BinaryField()
    marks = ArrayField(
        models.CharField(max_length=16),
        default=list,
        db_default=[],
        help_text="Hashes of their id and addresses, to take them out of that import's report.",
    )
    erased_at = models.DateTimeField(db_default=Now(), db_index=True)

    def __str__(self) -> str:
        return f"Tombstone of {self.erased_at}"
