"""The checks that keep a bad send from starting, or from going on."""

from datetime import timedelta

from django.utils import timezone

from campaigns.checking import estimates, previews
from campaigns.models import Campaign, State
from campaigns.targeting import local_times, repeats
from campaigns.targeting.selection import Sample
from notifier import channels
from notifier.codes import Channel, Reason
from notifier.errors import Invalid, Refusal
from notifier.fanout.counts import Counts
from notifier.notifications.plans import MAX_DAYS_AHEAD
from notifier.templating import notification_types

# Fewer failures than this say nothing about the send as a whole.
FEWEST_FAILURES = 50
# A clean stretch of this many people is then forgotten, so that it cannot hide later failures.
_STRETCH = 2000
_SKIPS = (
    Reason.OPTED_OUT,
    Reason.BLOCKED,
    Reason.NO_ADDRESS,
    Reason.SUPPRESSED,
    Reason.FREQUENCY_CAP,
    Reason.ADDRESS_REMOVED,
    Reason.SILENT_TO_BROWSER,
    Reason.LEFT_AUDIENCE,
    Reason.NOT_ALLOWED,
    Reason.HOLDOUT,
)


def check_times(campaign: Campaign) -> None:
    if campaign.repeat:
        _check_repeat(campaign)
        return
    now = timezone.now()
    name, last_start = "sendAt", campaign.send_at or now
    if campaign.local_time:
        if campaign.send_at:
            raise Invalid("localTime", "Give a start time or a local time, not both.")
        name, last_start = "localTime", local_times.last_instant(campaign.local_time)
        if last_start < now and not (campaign.launched_at or campaign.run_day):
            raise Invalid(name, "This time has passed in every zone.")
    if last_start > now + timedelta(MAX_DAYS_AHEAD):
        raise Invalid(name, f"Must be within {MAX_DAYS_AHEAD} days.")
    first_start = campaign.send_at or now
    if campaign.local_time:
        first_start = local_times.first_instant(campaign.local_time)
    if campaign.expires_at and campaign.expires_at <= max(now, first_start):
        raise Invalid("expiresAt", "The deadline must be in the future, and after the start.")


def _check_repeat(series: Campaign) -> None:
    if series.send_at or series.local_time:
        raise Invalid("repeat", "Give a start time, a local time or a repeat, and only one.")
    if series.expires_at:
        raise Invalid("expiresAt", "A repeating campaign has a last day in place of a deadline.")
    days = repeats.for_series(series).days_due_from(timezone.now())
    if series.state == State.DRAFT and not any(days):
        raise Invalid("repeat.until", "It would end before its first run.")


def check_start(campaign: Campaign) -> Sample:
    """Refuse a campaign that must not start. Return the audience's sample that was checked."""
    check_times(campaign)
    channel = Channel(campaign.channel)
    notification_types.check_secrecy(campaign.type.secret, [channel], "channel")
    if channel in channels.WITH_PROVIDER and not estimates.carriers(campaign):
        detail = f"No account in the providers file carries bulk {channel.code} messages."
        raise Refusal("no_provider", detail, field="channel")
    sample = estimates.sample(campaign)
    previews.check(campaign, estimates.reach(sample, campaign.type, channel).examples)
    return sample


def too_many_failures(campaign: Campaign, counts: Counts) -> str | None:
    """Return why to pause, if the failures since the last clean stretch call for it."""
    total = _failures(campaign, counts)
    # A retry takes people off the failed, and a bounce off the sent.
    campaign.judged_failed = min(campaign.judged_failed, total)
    failed, sent = total - campaign.judged_failed, max(0, counts.sent - campaign.judged_sent)
    if failed >= FEWEST_FAILURES and 100 * failed > campaign.max_failure_percent * (sent + failed):
        harmless = (*_SKIPS, *_expected(campaign))
        causes = (code for code in counts.reasons if Reason.parse(code) not in harmless)
        return (
            f"{failed:,} of the last {sent + failed:,} people failed, which is over the limit of "
            f"{campaign.max_failure_percent}%. The commonest reason is {next(causes, 'no_answer')}."
        )
    if sent + failed >= _STRETCH:
        forgive_failures(campaign, counts)
    return None


def forgive_failures(campaign: Campaign, counts: Counts) -> None:
    campaign.judged_sent, campaign.judged_failed = counts.sent, _failures(campaign, counts)


def _failures(campaign: Campaign, counts: Counts) -> int:
    expected = sum(counts.reasons.get(reason.code, 0) for reason in _expected(campaign))
    return counts.failed + counts.unknown - expected


def _expected(campaign: Campaign) -> list[Reason]:
    # Uninstalled apps and numbers without WhatsApp are normal. Dead mailboxes are not: they cost
    # a sender its reputation.
    has_devices = channels.spec_for(campaign.channel).has_devices
    return [Reason.DEAD_ADDRESS if has_devices else Reason.NOT_ON_CHANNEL]
