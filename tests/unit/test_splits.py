from collections import Counter
from itertools import product

import pytest

from notifier.notifications.splits import Split

PEOPLE = range(1, 40_001)


def shares(places):
    return {place: count / len(PEOPLE) for place, count in Counter(places).items()}


def test_people_divide_by_weight_and_the_holdout_takes_its_share_of_each_variant():
    split = Split(1, [11, 12, 13], [5, 3, 2], holdout_percent=12.5)
    expected = {
        (wording, held): weight * (0.125 if held else 0.875)
        for (wording, weight), held in product({11: 0.5, 12: 0.3, 13: 0.2}.items(), [True, False])
    }

    assert shares(map(split.place, PEOPLE)) == pytest.approx(expected, abs=0.006)


def test_one_campaigns_groups_say_nothing_of_the_next_ones():
    first, second = (Split(seed, [11, 12], [1, 1], holdout_percent=50) for seed in (1, 2))

    together = shares((first.place(person), second.place(person)) for person in PEOPLE)

    assert list(together.values()) == pytest.approx([1 / 16] * 16, abs=0.005)


def test_a_chosen_variant_leaves_the_holdout_as_it_was():
    before, after = (Split(1, [11, 12], [1, 1], 30, rest) for rest in (None, 19))

    assert all(after.place(person) == (19, before.place(person)[1]) for person in range(1000))


def test_no_new_version_moves_anyone():
    split = Split(7, [1, 2, 3], [1, 1, 1], holdout_percent=25)

    places = (split.place(person) for person in range(1, 25))

    assert (
        "".join("-" if held else str(wording) for wording, held in places)
        == "112--23321-3-3-3312-12-2"
    )
