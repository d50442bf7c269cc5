"""Says in plain words what an experiment has shown."""

from collections.abc import Mapping

from campaigns.results import statistics
from campaigns.results.statistics import Share

NOTHING_MEASURED = "There is nothing to compare by: it has no goal, and is not tracked."


def on_variants(variants: Mapping[str, Share], measure: str, *, is_over: bool) -> str:
    """Summarize how the variants compare on a `measure` such as `clicked`.

    With `is_over`, no more are expected.
    """
    if best := statistics.winner(variants):
        rates = {name: min(1, hits / people) for name, (hits, people) in variants.items()}
        lead = rates.pop(best)
        second = max(rates, key=rates.__getitem__)
        return (
            f"“{best}” is the winner: {percent(lead)} {measure}, "
            f"against {percent(rates[second])} for “{second}”."
        )
    if is_over:
        return "No variant did clearly better than all the others."
    return "It is too early to tell which variant is best."


def on_lift(sent: Share, holdout: Share, *, is_over: bool) -> str:
    """Summarize the lift over the holdout.

    It pools the variants, as the best of several would look too good.
    """
    if statistics.is_ahead(sent, holdout):
        finding = "The campaign raised conversions"
    elif statistics.is_ahead(holdout, sent):
        finding = "The campaign lowered conversions"
    elif is_over and not statistics.are_comparable(sent, holdout):
        return "There were too few conversions to tell whether the campaign raises them."
    elif is_over:
        return "The campaign made no clear difference to conversions."
    else:
        return "It is too early to tell whether the campaign raises conversions."
    ours, theirs = (percent(min(1, hits / people)) for hits, people in (sent, holdout))
    return f"{finding}: {ours} converted, against {theirs} of the holdout."


def percent(rate: float) -> str:
    return f"{rate:.2%}" if 0 < abs(rate) < 0.01 else f"{rate:.1%}"
