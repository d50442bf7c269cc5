"""The shape of a campaign's `results`."""

from campaigns.results.engagement import Engagement
from notifier.validation import fields


class ResultEstimate(fields.Document):
    """A share from 0 to 1, or a difference between two, with its 95% interval."""

    value = fields.Number()
    low = fields.Number()
    high = fields.Number()


class ResultRates(fields.Document):
    """Shares of `people`. Null for what is not counted, and while there is nobody."""

    opened = ResultEstimate(allow_null=True)
    clicked = ResultEstimate(allow_null=True)
    converted = ResultEstimate(allow_null=True)


class HoldoutResult(fields.Document):
    people = fields.Whole()
    converted = fields.Whole()
    rates = ResultRates()


class VariantResult(fields.Document):
    name = fields.Text(allow_null=True, help_text="Null in a campaign without variants.")
    people = fields.Whole(help_text="Those whom it was tried for, even if a provider refused it.")
    sent = fields.Whole()
    opened = fields.Whole()
    clicked = fields.Whole()
    converted = fields.Whole()
    rates = ResultRates()
    lift = ResultEstimate(allow_null=True, help_text="Its rate of conversion less the holdout's.")


class ResultTable(fields.Document):
    variants = VariantResult(many=True)
    holdout = HoldoutResult()


class CampaignResults(ResultTable):
    firstWave = ResultTable(
        source="first_wave",
        allow_null=True,
        help_text="Once a variant has been chosen for the rest, compare the variants here.",
    )
    rest = ResultTable(allow_null=True, help_text="Those whose turn came after that choice.")
    measure = fields.Choice(
        list(Engagement._fields), allow_null=True, help_text="What the variants are compared by."
    )
    winner = fields.Text(allow_null=True)
    summary = fields.Text(allow_null=True, help_text="What can be said so far, in plain words.")
