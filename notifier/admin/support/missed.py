"""Explains why a match, a campaign or a broadcast left no delivery for a person."""

from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Model
from django.utils import timezone

from notifier import deliveries
from notifier.admin import origins, stalls
from notifier.admin.display import when
from notifier.admin.support import timeline
from notifier.codes import ChunkState, FanoutState
from notifier.models import Chunk, Fanout, Notification, Recipient
from notifier.notifications import audiences
from notifier.sql import Statements

SQL = Statements(__file__)

_SENDS_EXPLAINED = 10
# Of each kind.
_FOUND_BY_NAME = 5
_SUGGESTED = 30
_NOT_FOUND = "No match, campaign or broadcast with this id or name was found."


class Explanation(NamedTuple):
    about: str
    # What is on record.
    sentence: str
    # Set when there is a delivery after all.
    notification: int | None = None
    # Audiences are not stored, so this is judged from the person's data as it is now.
    as_of_now: str = ""


def recent() -> dict[str, str]:
    """Return the titles, by id, of whatever sent to an audience lately or soon will."""
    return {id: origins.title(o.key, subject) for o, id, subject in origins.search("", _SUGGESTED)}


def explain(recipient: Recipient, typed: str) -> list[Explanation]:
    """Explain each send of whatever has this id, or these words in its name."""
    answers = [
        answer
        for origin, subject in origins.named(typed)
        for answer in _of_subject(recipient, origin, typed, subject)
    ]
    # Sends outlive what they came from, and an app need not register an origin.
    if answers := answers or _of_sends(recipient, typed, _sends_from(None, typed)):
        return answers
    by_name = origins.search(" ".join(typed.split()), _FOUND_BY_NAME)
    answers = [answer for found in by_name for answer in _of_subject(recipient, *found)]
    if len(by_name) >= _FOUND_BY_NAME:
        answers.append(Explanation(typed, "Others may have this name too. Ask by id for those."))
    return answers or [Explanation(typed, _NOT_FOUND)]


def _of_subject(
    recipient: Recipient, origin: origins.Origin, id: str, subject: Model
) -> list[Explanation]:
    about, answers = f"{origins.title(origin.key, subject)} (id {id})", []
    if sentence := origin.why_not_started(subject, recipient):
        is_judged = isinstance(sentence, origins.AsOfNow)
        answers = [
            Explanation(about, "", as_of_now=sentence)
            if is_judged
            else Explanation(about, sentence)
        ]
    sends = origin.requested_sends(subject) or _sends_from(origin.key, id)
    later = _of_sends(recipient, id, sends)
    if origin.sends_once:
        answers = [answer for answer in later if answer.notification] or answers or later
    else:
        answers += later
    return answers or [Explanation(about, "No send of it is on record.")]


def _sends_from(key: str | None, id: str) -> list[int]:
    return SQL.column("sends_from", key=key, origin=id, limit=_SENDS_EXPLAINED)


def _of_sends(recipient: Recipient, id: str, ids: list[int]) -> list[Explanation]:
    sends = list(Notification.objects.filter(pk__in=ids).select_related("type").order_by("-id"))
    titles, answers = origins.titles(sends), []
    made = {delivery.notification for delivery in deliveries.of_recipient(recipient.pk, sends)}
    changes = list(recipient.preference_changes.order_by("id")) if made else []
    entries = timeline.Timeline(recipient, list(made), [], changes).entries() if made else []
    rows = {entry.record.notification.pk: entry.rows for entry in entries}
    for send in sends:
        about = f"{titles.get(send.pk, id)} ({send.type.key}, {when(send.send_at)})"
        if send.pk in rows:
            said = (f"{row.line.channel.label}: {row.sentence}." for row in rows[send.pk])
            answers.append(Explanation(about, " ".join(dict.fromkeys(said)), send.pk))
        else:
            known, judged = _why_none(recipient, send)
            answers.append(Explanation(about, known, as_of_now=judged))
    return answers


def _why_none(recipient: Recipient, send: Notification) -> tuple[str, str]:
    """Return why a send has no delivery for a person: as recorded, and as judged now."""
    days = settings.NOTIFIER_RETENTION_DAYS
    if send.send_at < timezone.now() - timedelta(days):
        return f"History is kept for {days} days, and this is older.", ""
    fanouts = sorted(send.fanouts.all(), key=lambda fanout: (fanout.starts_at, fanout.pk))
    # One that a move has cancelled says nothing about its successor.
    fanouts = [f for f in fanouts if f.state != FanoutState.CANCELLED] or fanouts
    for fanout in fanouts:
        if not (outside := audiences.for_fanout(fanout).why_not(recipient)):
            break
    chunks = fanout.chunks.filter(after__lt=recipient.pk, through__gte=recipient.pk)
    chunk = next(iter(chunks.defer("members")), None)
    if fanout.state != FanoutState.FINISHED and not (chunk and chunk.state == ChunkState.DONE):
        return _why_not_reached(send, fanout, chunk), outside or "They are in its audience."
    judged = outside or "They are in its audience now, but were not when their turn came."
    if fanout.closed_at and recipient.created_at > fanout.closed_at:
        return f"They were added on {when(recipient.created_at)}, after it had gone out.", judged
    return (
        "It went out without them. The reason was not recorded, and their data may have changed.",
        judged,
    )


def _why_not_reached(send: Notification, fanout: Fanout, chunk: Chunk | None) -> str:
    now = timezone.now()
    if send.cancelled_at:
        return f"It was cancelled on {when(send.cancelled_at)}, before their turn came."
    if fanout.state == FanoutState.CANCELLED:
        return "It was moved or cancelled before their turn came."
    if send.expires_at <= now or fanout.state == FanoutState.EXPIRED:
        return f"It expired on {when(send.expires_at)}, before their turn came."
    if send.paused or send.type.paused:
        return f"{'It' if send.paused else 'Its type'} is paused, and their turn has not come."
    if fanout.starts_at > now:
        return f"Their part of it starts on {when(fanout.starts_at)}."
    if fanout.budget is not None and fanout.budget <= 0:
        return "Its first wave has gone out, and the rest wait to be released."
    if chunk and chunk.worked_at and chunk.not_before > now:
        return f"They are held back, as by quiet hours, until {when(chunk.not_before)} or later."
    if causes := stalls.causes(send.type, [fanout.channel]):
        return " ".join(["Their turn has not come.", *causes])
    return "It is still going out, and their turn has not come."
