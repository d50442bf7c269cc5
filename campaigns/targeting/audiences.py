"""The people of one wave, as the fan-out sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from django.conf import settings

from campaigns.lists import rows
from campaigns.models import Campaign, RecipientList, Wave
from campaigns.targeting import conditions, entrants
from campaigns.targeting.condition_sql import Predicate
from campaigns.targeting.selection import Selection
from notifier.models import Fanout, Recipient
from notifier.notifications import audiences

NAME = "campaign"

_NO_OTHER_WAVE_HAD_THEM = """NOT EXISTS (
    SELECT FROM notifier_delivery d
    WHERE recipient = r.id AND notification = %s AND day = %s
        AND (SELECT fanout_id FROM notifier_chunk WHERE id = d.chunk) <> %s
    OFFSET 0
)"""


def parameters(campaign: Campaign, wave: Wave) -> dict[str, Any]:
    selection = asdict(Selection.for_campaign(campaign))
    return {"selection": selection, "zones": wave.zones, "local": bool(campaign.local_time)}


class CampaignAudience(audiences.Audience):
    def __init__(self, fanout: Fanout) -> None:
        super().__init__(fanout)
        self._selection = Selection(**fanout.parameters["selection"])
        self._zones: list[str] | None = fanout.parameters["zones"]
        self._just_found: list[int] = []

    def keys(self, after: int, through: int, limit: int | None = None) -> list[int]:
        tests: list[Predicate] = []
        if self._zones is not None:
            unset = [""] if settings.TIME_ZONE in self._zones else []
            tests.append(("r.timezone = ANY(%s)", [self._zones + unset]))
        if self.fanout.parameters["local"]:
            notification = self.fanout.notification
            tests.append(
                (_NO_OTHER_WAVE_HAD_THEM, [notification.pk, notification.day, self.fanout.pk])
            )
        self._just_found = self._selection.keys(after, through, limit, tests)
        return self._just_found

    def variables(self, recipients: Sequence[int]) -> Mapping[int, tuple[Any, ...]]:
        if recipients != self._just_found:
            # A retry: they may have been put on an excluded list since the first attempt.
            recipients = self._selection.among(recipients)
        if self._selection.list_id and self.fanout.notification.variable_names:
            return {
                key: (row,) for key, row in rows.load(self._selection.list_id, recipients).items()
            }
        return dict.fromkeys(recipients, ())

    def why_not(self, recipient: Recipient) -> str | None:
        if reason := why_not_selected(self._selection, recipient):
            return reason
        zone = recipient.timezone or settings.TIME_ZONE
        if self._zones is not None and zone not in self._zones:
            return f"It goes out by local time, and their zone, {zone}, is in another wave."
        return None


def why_not_selected(selection: Selection, recipient: Recipient) -> str | None:
    key = [recipient.pk]
    if selection.among(key):
        return None
    if not replace(selection, filter=[], excluded_lists=[], segments=[], skipped_zones=[]).among(
        key
    ):
        if selection.members_of:
            return "They are not among the user ids that it names."
        if selection.match_key:
            match = entrants.find(selection.match_key)
            return (
                f"They have no team in “{match.name}”." if match else "Its match has been removed."
            )
        name = RecipientList.objects.filter(pk=selection.list_id or 0).first()
        return f"They are not on its list, “{name}”." if name else "Its list has been deleted."
    if recipient.timezone in selection.skipped_zones:
        return "Its time had already passed in their zone when this run was made."
    if unmet := _first_unmet(selection.filter, selection.start, recipient):
        return f"They do not meet its condition “{unmet}”."
    for segment in selection.segments:
        unmet = _first_unmet(segment["conditions"], selection.start, recipient)
        if segment["excluded"] and not unmet:
            return f"They are in the segment “{segment['key']}”, which it leaves out."
        if unmet and not segment["excluded"]:
            return f"They are not in its segment, “{segment['key']}”: they do not meet “{unmet}”."
    lists = RecipientList.objects.filter(
        pk__in=selection.excluded_lists, members__recipient=recipient
    )
    return f"They are on the list “{lists.first()}”, which it leaves out."


def _first_unmet(
    filter: Sequence[conditions.Condition], start: str | None, recipient: Recipient
) -> str | None:
    unmet = (c for c in filter if not Selection(filter=[c], start=start).among([recipient.pk]))
    return next(map(conditions.describe, unmet), None)


def campaigns_naming(recipient: Recipient) -> list[str]:
    """Return the ids of the campaigns whose user ids include this person's."""
    naming = Campaign.objects.filter(members__recipient=recipient).order_by("pk")
    return [campaign.public_id for campaign in naming]
