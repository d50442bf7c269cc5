"""Finds the campaigns that a change to a list would affect."""

from campaigns.lists.models import RecipientList

_MOST_NAMED = 20


def describe(saved: RecipientList, *, with_ended: bool = False) -> list[str]:
    """Return a sentence for each campaign that sends to the list, or leaves it out."""
    campaigns = saved.campaigns.model.objects.order_by("-pk")
    if not with_ended:
        campaigns = campaigns.filter(ended_at=None)
    sentences = []
    for present, past, users in [
        ("sends to it", "used it", campaigns.filter(recipient_list=saved)),
        ("leaves it out", "left it out", campaigns.filter(exclusions__recipient_list=saved)),
    ]:
        sentences += [
            f"“{each}” ({each.state}) {past if each.ended_at else present}."
            for each in users[:_MOST_NAMED]
        ]
        if (more := users.count() - _MOST_NAMED) > 0:
            sentences.append(f"There are {more:,} more.")
    return sentences
