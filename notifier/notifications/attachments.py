"""The files that go with a notification's mail: as callers send them, and as they are kept."""

import base64
import binascii
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection
from django.db.models import Exists, OuterRef
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from notifier import models
from notifier.codes import Channel
from notifier.providers import mime
from notifier.providers.base import Attachment as File
from notifier.validation import fields

CHANNEL = Channel.EMAIL
MAX_BYTES = 10 << 20
MAX_FILES = 20

_TOKEN = r"[A-Za-z0-9][A-Za-z0-9!#$&^_.+-]*"
# Slashes, control characters, and the marks that could make "fdp.exe" look like "exe.pdf".
_NOT_IN_A_FILENAME = re.compile(r"[/\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _filename(text: str) -> str:
    if not text.strip() or _NOT_IN_A_FILENAME.search(text):
        raise ValueError("Must be a file's name, with no folder and no control characters.")
    return text.strip()


def _content_type(text: str) -> str:
    if not re.fullmatch(rf"{_TOKEN}/{_TOKEN}( *{mime.PARAMETER.pattern})*[; ]*", text):
        raise ValueError("Must be a media type, such as application/pdf.")
    if text.lower().startswith(("multipart/", "message/")):
        raise ValueError("Mail cannot carry this type as a file. Use application/octet-stream.")
    return text


def _content_id(text: str) -> str:
    if not mime.CONTENT_ID.fullmatch(bare := text.removeprefix("<").removesuffix(">")):
        raise ValueError("Must be letters, digits and . _ @ + -, as in qr.png.")
    return bare


@extend_schema_field({"type": "string", "format": "byte"})
class _Base64(serializers.Field):
    def to_internal_value(self, data: Any) -> bytes:
        try:
            # Many encoders break their lines.
            content = base64.b64decode("".join(data.split()), validate=True)
        except (AttributeError, binascii.Error, ValueError):
            raise ValidationError("Must be the file's bytes in base64.") from None
        if not content:
            raise ValidationError("The file is empty.")
        return content

    def to_representation(self, value: bytes) -> str:
        return base64.b64encode(value).decode()


class Attachment(fields.Body):
    filename = fields.Text(_filename, max_length=255)
    contentType = fields.Text(_content_type, source="content_type", max_length=255)
    content = _Base64()
    contentId = fields.Text(
        _content_id,
        source="content_id",
        max_length=255,
        required=False,
        help_text='Shows it inside the mail, where that has `<img src="cid:…">` with this id.',
    )

    def validate(self, attrs: dict[str, Any]) -> File:
        return File(**attrs)


def size(files: Iterable[File]) -> int:
    return sum(len(file.content) for file in files)


def store(notification: int, files: Sequence[File]) -> None:
    if not files:
        return
    # An INSERT would quote each file as text, and hold up the process's other requests meanwhile.
    columns = ", ".join(["notification_id", *File._fields])
    statement = f"COPY notifier_attachment ({columns}) FROM STDIN (FORMAT binary)"
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(statement) as copy,
    ):
        copy.set_types(["bigint", "text", "text", "bytea", "text"])
        for file in files:
            copy.write_row((notification, *file))


def load(notification: models.Notification) -> tuple[File, ...]:
    if not notification.attachment_bytes:
        return ()
    rows = notification.attachments.order_by("id").values_list(*File._fields)
    return tuple(File(name, kind, bytes(content), id) for name, kind, content, id in rows)


def names(notifications: Iterable[models.Notification]) -> defaultdict[int, list[str]]:
    """Return the files' names, by notification."""
    ids = [notification.pk for notification in notifications if notification.attachment_bytes]
    found = defaultdict(list)
    rows = models.Attachment.objects.filter(notification__in=ids).order_by("id")
    for notification, filename in rows.values_list("notification", "filename"):
        found[notification].append(filename)
    return found


def remove_orphaned_attachments() -> None:
    """Delete the files of notifications whose content has been erased."""
    kept = models.Notification.objects.filter(pk=OuterRef("notification"), data__isnull=False)
    orphans = models.Attachment.objects.exclude(Exists(kept)).values("pk")
    while models.Attachment.objects.filter(pk__in=orphans[:100]).delete()[0]:
        pass
