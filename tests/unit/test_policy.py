import pytest

from notifier.codes import Status
from notifier.models import NotificationType
from notifier.providers.base import Outcome, Result
from notifier.sending.policy import LONGEST_BACKOFF_SECONDS, decide

TYPE = NotificationType(max_attempts=20, retry_seconds=2)
ERROR = Outcome(Result.RETRY)


@pytest.mark.parametrize(
    ("attempt", "longest"), [(1, 2), (2, 4), (5, 32), (19, LONGEST_BACKOFF_SECONDS), (21, 2)]
)
def test_waits_double_with_jitter_and_start_over_after_a_replay(attempt, longest):
    earlier = 20 if attempt > 20 else 0
    waits = {decide(TYPE, ERROR, attempt, earlier_attempts=earlier).wait for _ in range(20)}

    assert len(waits) > 1
    assert longest / 2 <= min(waits) <= max(waits) <= longest


def test_retry_after_is_a_floor():
    assert decide(TYPE, ERROR._replace(retry_after=30), 1).wait == 30


@pytest.mark.parametrize("result", [Result.THROTTLED, Result.MISCONFIGURED])
def test_the_accounts_trouble_uses_no_attempt_even_the_last(result):
    decision = decide(TYPE, Outcome(result), 20)

    assert (decision.status, decision.uses_attempt) == (Status.PENDING, False)


def test_a_failed_copy_leaves_the_delivery_unknown():
    assert decide(TYPE, Outcome(Result.REJECTED), 2, is_resend=True).status == Status.UNKNOWN
