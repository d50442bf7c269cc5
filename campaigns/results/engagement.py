"""How many people of each group opened, clicked and converted."""

from typing import NamedTuple

from campaigns.models import Campaign


class Engagement(NamedTuple):
    opened: int = 0
    clicked: int = 0
    converted: int = 0


def by_group(campaign: Campaign) -> dict[int, Engagement]:
    """Return each group's counts, in which a person counts once. A group with none is left out."""
    rows = campaign.tallies.values_list("group", *Engagement._fields)
    return {group: Engagement(*people) for group, *people in rows}
