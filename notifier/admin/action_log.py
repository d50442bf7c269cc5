"""Records who did what, in the log where Django admin already keeps its edits."""

from collections.abc import Iterable
from typing import Any, cast

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import F, Func, Model, Q, QuerySet, Value
from django.http import HttpRequest

from notifier.models import Recipient, Suppression
from notifier.models.uploads import Upload
from notifier.people import hashes, mentions


def actor(request: HttpRequest) -> str:
    """Return the staff member's name, as it is stored for an author or a source."""
    return request.user.get_username()


def record(request: HttpRequest, subject: Model, what: str) -> None:
    # The record outlives an erasure, so it must not hold a user id.
    name = f"Person {subject.pk}" if isinstance(subject, Recipient) else str(subject)
    LogEntry.objects.create(
        user_id=cast(int, request.user.pk),
        content_type=ContentType.objects.get_for_model(subject),
        object_id=_key(subject),
        object_repr=name[:200],
        action_flag=CHANGE,
        change_message=what,
    )


def about(subject: Model) -> QuerySet[LogEntry]:
    """Return the log of what staff have done to an object, newest first."""
    entries = LogEntry.objects.filter(_is_about(type(subject), [_key(subject)]))
    return entries.select_related("user")


def about_person(recipient: int, addresses: Iterable[str] = ()) -> QuerySet[LogEntry]:
    """Return the log of what staff have done to a person, and to these addresses' suppressions."""
    own = _is_about(Recipient, [str(recipient)])
    lifted = _is_about(Suppression, map(hashes.of_address, addresses))
    return LogEntry.objects.filter(own | lifted).select_related("user")


def export(recipient: Recipient) -> list[dict[str, Any]]:
    entries = about_person(recipient.pk, recipient.addresses.values_list("value", flat=True))
    return [{"at": e.action_time, "by": str(e.user), "action": e.change_message} for e in entries]


def forget(recipient: Recipient, names: mentions.Names) -> None:
    """Redact an erased person from the log. Who pressed which button, and when, is kept."""
    theirs = about_person(recipient.pk, names.addresses)
    label = Func(F("change_message"), Value(":"), Value(1), function="split_part")
    theirs.update(change_message=label)
    names.redact(LogEntry.objects.all(), "change_message")
    of_uploads = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(Upload))
    names.redact(of_uploads, "object_repr")


def _key(subject: Model) -> str:
    """Return an object's id in the log.

    A suppression goes by its address's hash, since lifting it deletes its row.
    """
    return subject.digest if isinstance(subject, Suppression) else str(subject.pk)


def _is_about(model: type[Model], keys: Iterable[str]) -> Q:
    return Q(content_type=ContentType.objects.get_for_model(model), object_id__in=list(keys))
