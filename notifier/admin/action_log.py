"""Records who did what, in the log where Django admin already keeps its edits."""

from typing import cast

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from notifier.models import Recipient


def actor(request: HttpRequest) -> str:
    """The name to store as an author or a source."""
    return request.user.get_username()


def record(request: HttpRequest, subject: Model, what: str) -> None:
    # The record outlives an erasure, so it must not hold a user id.
    name = f"Person {subject.pk}" if isinstance(subject, Recipient) else str(subject)
    LogEntry.objects.create(
        user_id=cast(int, request.user.pk),
        content_type=ContentType.objects.get_for_model(subject),
        object_id=str(subject.pk),
        object_repr=name[:200],
        action_flag=CHANGE,
        change_message=what,
    )


def about(subject: Model) -> QuerySet[LogEntry]:
    """What staff have done to something, newest first."""
    return LogEntry.objects.filter(
        content_type=ContentType.objects.get_for_model(subject), object_id=str(subject.pk)
    ).select_related("user")
