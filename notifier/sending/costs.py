"""Counts the segments that each account has accepted, by country. Providers charge by these."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import cast

from redis import RedisError

from notifier import channels
from notifier.accounts import LiveAccount
from notifier.providers.base import Outcome, Result
from notifier.runtime import redis_client
from notifier.sending.work import Attempt
from notifier.validation.countries import country_of


def observe(account: LiveAccount, answers: Iterable[tuple[Attempt, Outcome]]) -> None:
    if not (count_segments := channels.spec_for(account.settings.provider.channel).count_segments):
        return
    by_country = Counter[str]()
    for attempt, outcome in answers:
        if outcome.result is Result.ACCEPTED:
            by_country[country_of(attempt.address)] += count_segments(attempt.content)
    pipeline = redis_client.client().pipeline(transaction=False)
    for country, segments in by_country.items():
        pipeline.hincrby(f"segments:{account.name}", country, segments)
    with suppress(RedisError):
        pipeline.execute()


def segments_by_country(account: LiveAccount) -> dict[str, int]:
    """Return an account's segments by country, since Redis was last emptied.

    It may raise RedisError.
    """
    counts = cast(dict[str, str], redis_client.client().hgetall(f"segments:{account.name}"))
    return {country: int(segments) for country, segments in counts.items()}
