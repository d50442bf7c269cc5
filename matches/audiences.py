"""Who a match's messages go to."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.utils import timezone

from matches.models import Entry
from notifier.fanout import audiences


@audiences.register("entrants")
class Entrants(audiences.Audience):
    unspread_up_to = 1000

    def keys(self, after: int, through: int, limit: int | None = None) -> list[int]:
        entries = Entry.objects.filter(
            match=self.fanout.parameters["match"], recipient__gt=after, recipient__lte=through
        )
        return list(entries.order_by("recipient_id").values_list("recipient", flat=True)[:limit])

    def facts(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        seconds = (self.fanout.notification.expires_at - timezone.now()).total_seconds()
        return dict.fromkeys(recipients, (max(1, round(seconds / 60)), False, 0, 0))
