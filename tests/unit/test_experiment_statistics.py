import math
import random

import pytest

from campaigns.results import sentences, statistics
from campaigns.results.statistics import Share

RUNS = 1000


def draw(chance, people, rate):
    """A binomial draw, by the gaps between its hits."""
    hits = place = 0
    while (place := place + 1 + int(math.log(1 - chance.random(), 1 - rate))) <= people:
        hits += 1
    return Share(hits, people)


def says_winner(variants):
    return "winner" in sentences.on_variants(dict(enumerate(variants, 1)), "clicked", is_over=False)


@pytest.mark.parametrize(
    ("share", "low", "high"),
    [(Share(81, 263), 0.2553, 0.3662), (Share(0, 20), 0, 0.1611), (Share(29, 29), 0.8830, 1)],
)
def test_a_rate_has_wilsons_interval(share, low, high):
    assert statistics.rate(share)[1:] == pytest.approx((low, high), abs=1e-4)


def test_a_difference_has_newcombes_interval():
    found = statistics.difference(Share(56, 70), Share(48, 80))

    assert found == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_nobody_has_no_rate_and_no_rate_is_over_one():
    assert statistics.rate(Share(0, 0)) is None
    assert statistics.difference(Share(5, 10), Share(0, 0)) is None
    assert statistics.winner({"A": Share(50, 100), "B": Share(0, 0)}) is None
    assert statistics.rate(Share(3, 2)).value == 1


@pytest.mark.parametrize(
    "sizes", [[1000] * 2, [1000] * 3, [500] * 8, [60] * 2, [1900, 100], [1000, 1000, 30]]
)
@pytest.mark.parametrize("rate", [0.005, 0.1])
def test_among_equal_variants_at_most_one_run_in_twenty_names_a_winner(sizes, rate):
    chance = random.Random(20)

    named = sum(says_winner([draw(chance, size, rate) for size in sizes]) for _ in range(RUNS))

    assert named <= RUNS / 20


def test_a_better_variant_is_found():
    chance = random.Random(20)
    rates = {"A": 0.05, "B": 0.08, "C": 0.05}

    winners = [
        statistics.winner({name: draw(chance, 3000, rate) for name, rate in rates.items()})
        for _ in range(200)
    ]

    assert set(winners) <= {"B", None}
    assert winners.count("B") >= 180


def test_an_interval_holds_the_true_rate_about_nineteen_times_in_twenty():
    chance = random.Random(20)

    found = [statistics.rate(draw(chance, 400, 0.04)) for _ in range(RUNS)]

    assert 930 <= sum(each.low <= 0.04 <= each.high for each in found) <= 970


def test_one_conversion_in_a_small_holdout_shows_nothing_but_thirty_do():
    def says(in_holdout):
        return sentences.on_lift(Share(15, 9900), Share(in_holdout, 100), is_over=True)

    assert says(1).startswith("There were too few conversions to tell")
    assert says(30).startswith("The campaign lowered conversions")


def test_the_sentences():
    close = {"A": Share(50, 1000), "B": Share(55, 1000)}
    clear = close | {"C": Share(120, 1000)}
    few, many = Share(5, 1000), Share(50, 1000)

    assert [
        sentences.on_variants(close, "clicked", is_over=False),
        sentences.on_variants(close, "clicked", is_over=True),
        sentences.on_variants(clear, "clicked", is_over=False),
        sentences.on_lift(many, few, is_over=False),
        sentences.on_lift(few, many, is_over=False),
        sentences.on_lift(many, many, is_over=False),
        sentences.on_lift(many, many, is_over=True),
    ] == [
        "It is too early to tell which variant is best.",
        "No variant did clearly better than all the others.",
        "“C” is the winner: 12.0% clicked, against 5.5% for “B”.",
        "The campaign raised conversions: 5.0% converted, against 0.50% of the holdout.",
        "The campaign lowered conversions: 0.50% converted, against 5.0% of the holdout.",
        "It is too early to tell whether the campaign raises conversions.",
        "The campaign made no clear difference to conversions.",
    ]
