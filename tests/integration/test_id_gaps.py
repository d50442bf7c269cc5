"""The gap that a restore leaves among the recipients' ids costs neither time nor accuracy."""

import pytest

from campaigns.checking import estimates
from campaigns.targeting import selection
from campaigns.targeting.id_ranges import IdRanges
from campaigns.targeting.selection import Selection
from notifier.imports.loading.ids import IdSet
from notifier.models import Chunk, Recipient
from tests.harness.campaigns import Campaign

FIRST_IDS = (10**6, 10**12, 10**14)


def add_people(*sizes):
    """Adds a stretch of people after each gap."""
    ids = [first + n for first, size in zip(FIRST_IDS, sizes, strict=True) for n in range(size)]
    Recipient.objects.bulk_create((Recipient(pk=pk, user_id=str(pk)) for pk in ids), 5000)
    return ids


def test_a_fan_out_is_planned_across_gaps(api, workers):
    add_people(1500, 700, 1)
    campaign = Campaign(api, {"all": True}).start()

    assert campaign.reaches("finished", workers)["counts"]["audience"] == 2201
    assert list(Chunk.objects.filter(size__gt=0).order_by("after").values_list("size")) == [
        (1000,),
        (1000,),
        (201,),
    ]


def test_a_small_audience_is_still_counted_exactly():
    ids = add_people(3, 2, 1)

    assert Selection().sample(None) == (ids, 1, True)


@pytest.mark.parametrize("is_list", [False, True])
def test_a_sample_takes_its_share_from_each_side_of_a_gap(api, monkeypatch, is_list):
    monkeypatch.setattr(selection, "EXACT_UP_TO", 0)
    monkeypatch.setattr(selection, "EXACT_MEMBERS_UP_TO", 0)
    monkeypatch.setattr(selection, "_IDS_PER_PROBE", 10)
    ids = add_people(6000, 3000, 1000)
    if is_list:
        campaign = Campaign(api, list(map(str, ids)))
        sample = Selection(members_of=int(campaign.id)).sample(len(ids))
    else:
        sample = Selection().sample(None)

    shares = [sum(first <= key < 2 * first for key in sample.keys) for first in FIRST_IDS]
    # A list's probes start anywhere, and so may overlap.
    expected = pytest.approx([6000, 3000, 1000], abs=100 if is_list else 0.5)
    assert [share * sample.weight for share in shares] == expected
    assert (estimates.size(sample), sample.exact) == (10_000, False)


def test_a_range_spans_small_gaps_and_ends_at_large_ones():
    ids = "SELECT unnest(ARRAY[5, 90000, 180000, 270000, 1e9, 1e9 + 1, 1e12]::bigint[]) AS id"

    assert IdRanges.covering(ids) == [
        range(5, 270_001),
        range(10**9, 10**9 + 2),
        range(10**12, 10**12 + 1),
    ]


def test_a_set_of_ids_keeps_nothing_for_a_gap():
    ids = IdSet()
    ids.add(FIRST_IDS)

    assert list(ids.runs()) == [[first] for first in FIRST_IDS]
