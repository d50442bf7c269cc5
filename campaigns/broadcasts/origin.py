"""Names broadcasts on a person's page, and lets support ask about one."""

from collections.abc import Collection, Mapping
from typing import Any

from campaigns.broadcasts import finding
from campaigns.models import Broadcast
from notifier.admin import origins


@origins.register
class Broadcasts(origins.Origin):
    key = Broadcast.ORIGIN

    def find(self, ids: Collection[str]) -> Mapping[str, Broadcast]:
        return {broadcast.public_id: broadcast for broadcast in finding.with_ids(ids)}

    def search(self, words: str, limit: int) -> Mapping[str, Broadcast]:
        return {broadcast.public_id: broadcast for broadcast in finding.search(words)[:limit]}

    def requested_sends(self, subject: Any) -> list[int]:
        return [subject.notification_id]
