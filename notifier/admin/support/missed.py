"""Why a match or a campaign left no delivery for a person."""

from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.utils import timezone

from notifier import deliveries
from notifier.admin import origins
from notifier.admin.display import when
from notifier.codes import ChunkState, FanoutState
from notifier.models import Fanout, Notification, Recipient
from notifier.notifications import audiences
from notifier.sql import Statements

SQL = Statements(__file__)

_SENDS_EXPLAINED = 10
_FANOUTS_SUGGESTED = 60


class Explanation(NamedTuple):
    about: str
    sentence: str
    # Set when there is a delivery after all.
    notification: int | None = None


def recent() -> dict[str, str]:
    """The titles of the latest matches and campaigns that have sent, by their ids."""
    fanouts = Fanout.objects.order_by("-id").values_list("notification", flat=True)
    sends = list(Notification.objects.filter(pk__in=list(fanouts[:_FANOUTS_SUGGESTED])))
    titles = origins.titles(sends)
    return {
        str(value): titles[send.pk]
        for send in sorted(sends, key=lambda send: -send.pk)
        if send.pk in titles
        for value in (send.origin or {}).values()
    }


def explain(recipient: Recipient, typed: str) -> list[Explanation]:
    """One answer for each send of the match or campaign with this id."""
    answers = [
        Explanation(str(subject), sentence)
        for origin, subject in origins.named(typed)
        if (sentence := origin.why_not_started(subject, recipient))
    ]
    ids = SQL.column("sends_from", origin=typed, limit=_SENDS_EXPLAINED)
    sends = list(Notification.objects.filter(pk__in=ids).select_related("type").order_by("-id"))
    titles = origins.titles(sends)
    made = {delivery.notification for delivery in deliveries.of_recipient(recipient.pk, sends)}
    for send in sends:
        about = f"{titles.get(send.pk, typed)} ({send.type.key}, {when(send.send_at)})"
        if send.pk in made:
            answers.append(Explanation(about, "It has a delivery for them.", send.pk))
        else:
            answers.append(Explanation(about, _why_none(recipient, send)))
    return answers or [Explanation(typed, "No match or campaign with this id has sent anything.")]


def _why_none(recipient: Recipient, send: Notification) -> str:
    kept_since = timezone.now() - timedelta(settings.NOTIFIER_RETENTION_DAYS)
    if send.send_at < kept_since:
        return f"History is kept for {settings.NOTIFIER_RETENTION_DAYS} days, and this is older."
    fanouts = sorted(send.fanouts.all(), key=lambda fanout: (fanout.starts_at, fanout.pk))
    # One that a move has cancelled says nothing about its successor.
    fanouts = [f for f in fanouts if f.state != FanoutState.CANCELLED] or fanouts
    outside = []
    for fanout in fanouts:
        if reason := audiences.of(fanout).why_not(recipient):
            outside.append(reason)
        else:
            return _why_not_reached(recipient, send, fanout)
    return outside[-1]


def _why_not_reached(recipient: Recipient, send: Notification, fanout: Fanout) -> str:
    now = timezone.now()
    chunks = fanout.chunks.filter(after__lt=recipient.pk, through__gte=recipient.pk)
    chunk = next(iter(chunks.defer("members")), None)
    if fanout.state == FanoutState.FINISHED or (chunk and chunk.state == ChunkState.DONE):
        return "They are in its audience now, but were not when their turn came."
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
    return "It is still going out, and their turn has not come."
