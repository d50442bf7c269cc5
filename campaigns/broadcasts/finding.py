"""Finds broadcasts, at a cost that does not grow with their number."""

import re
from collections.abc import Iterable

from django.db.models import Q, QuerySet

from campaigns.models import Broadcast
from notifier.errors import NotFound

# No index serves a search by words, since every broadcast would pay for it.
LATEST_SEARCHED = 20_000


def get(broadcast_id: str) -> Broadcast:
    for broadcast in with_ids([broadcast_id]).prefetch_related("notification__fanouts"):
        return broadcast
    raise NotFound("unknown_broadcast", "No broadcast has this id.", field="broadcastId")


def with_ids(ids: Iterable[str]) -> QuerySet[Broadcast]:
    """Return the broadcasts with these ids, which may be anything that someone has typed."""
    return _all().filter(pk__in=[id[1:] for id in ids if re.fullmatch(r"b[1-9][0-9]{0,17}", id)])


def search(word: str) -> QuerySet[Broadcast]:
    """Return the latest broadcasts that have this topic, list or type, or all for no word."""
    if not word:
        return _all()
    latest = Broadcast.objects.order_by("-pk").values("pk")[:LATEST_SEARCHED]
    has_it = Q(topics__contains=[word]) | Q(list_key=word) | Q(notification__type__key=word)
    return _all().filter(has_it, pk__in=latest)


def _all() -> QuerySet[Broadcast]:
    named = Broadcast.objects.select_related("notification__type").defer("notification__data")
    return named.order_by("-pk")
