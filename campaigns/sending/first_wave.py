"""Holds a campaign to its first wave. Its fan-outs' budgets add up to what is left of that."""

from campaigns.models import Campaign
from notifier.fanout import control


def opening_budget(campaign: Campaign) -> int | None:
    """Return the budget that the campaign's next fan-out starts with."""
    if not campaign.is_in_first_wave:
        return None
    return 0 if campaign.fanouts.exists() else campaign.first_wave


def share_budget(campaign: Campaign) -> None:
    """Divide what is left of the first wave among the fan-outs that can use it now."""
    if campaign.is_in_first_wave and campaign.local_time:
        control.share_budget(campaign.send_id)


def is_out(campaign: Campaign) -> bool:
    if not campaign.is_in_first_wave or campaign.retry_after_chunk is not None:
        return False
    return control.has_spent_budget(campaign.send_id)


def leaves_anyone(campaign: Campaign) -> bool:
    later = campaign.waves.filter(fanout=None, expected_size__gt=0)
    return control.has_people_waiting(campaign.send_id) or later.exists()


def close_empty_chunks(campaign: Campaign) -> None:
    control.close_empty_chunks(campaign.send_id)
