import pytest

from notifier.providers import webpush_breaker
from notifier.providers.webpush_breaker import PEOPLE_TO_OPEN, Breaker


@pytest.fixture
def set_clock(monkeypatch):
    def set_clock(seconds):
        monkeypatch.setattr(webpush_breaker, "monotonic", lambda: 1000 + seconds)

    set_clock(0)
    return set_clock


def failing_for(people, retry_after=None):
    breaker = Breaker()
    for recipient in people:
        breaker.note_failure(recipient, retry_after)
    return breaker


def test_one_persons_failures_never_open_it(set_clock):
    assert failing_for([7] * 100, retry_after=60).admit()


def test_an_answer_starts_the_count_again(set_clock):
    breaker = failing_for(range(1, PEOPLE_TO_OPEN))
    breaker.note_answer()
    breaker.note_failure(0, None)

    assert breaker.admit()


def test_it_lets_one_probe_through_until_one_is_answered(set_clock):
    breaker = failing_for(range(PEOPLE_TO_OPEN))
    assert (breaker.admit(), breaker.backoff()) == (False, 5)

    set_clock(40)
    assert [breaker.admit(), breaker.admit()] == [True, False]
    breaker.note_failure(1, None)
    assert (breaker.admit(), breaker.backoff()) == (False, 40)

    breaker.note_answer()
    assert [breaker.admit(), breaker.admit()] == [True, True]


@pytest.mark.parametrize(("retry_after", "seconds"), [(30, 30), (3600, 60)])
def test_it_keeps_to_retry_after_for_up_to_a_minute(set_clock, retry_after, seconds):
    breaker = failing_for(range(PEOPLE_TO_OPEN), retry_after)

    set_clock(seconds - 1)
    assert not breaker.admit()
    set_clock(seconds)
    assert breaker.admit()
