from campaigns import models
from campaigns.sending import splitting
from notifier.models import Recipient
from tests.harness.campaigns import Campaign, wording


def variants(*names, channel="push", **bodies):
    """Variants of equal weight. Each says its own name, unless it is given a body."""
    return [
        {"name": name, "templates": {"en": wording(channel, body)}}
        for name, body in ({name: name for name in names} | bodies).items()
    ]


def experiment(api, audience, channel="push", **more):
    """A draft with the variants A and B."""
    more.setdefault("variants", variants("A", "B", channel=channel))
    return Campaign(api, audience, channel, **more)


def bodies(sandbox):
    return {message["to"]: message["body"] for message in sandbox.messages()}


def dealt(campaign):
    """Each user's variant by the draw alone, or None for the holdout."""
    stored = models.Campaign.objects.get(pk=campaign.id)
    stored.rest_template_version = None
    split, names = (
        splitting.split_for(stored),
        {each.pk: each.variant for each in stored.template_versions},
    )
    places = {person.user_id: split.place(person.pk) for person in Recipient.objects.all()}
    return {user: None if held else names[wording] for user, (wording, held) in places.items()}


def tally(table, count="people"):
    """One column of a table of results, with the holdout's under None."""
    rows = [*table["variants"], table["holdout"]]
    return {row.get("name"): row[count] for row in rows if row.get(count)}
