import pytest

from notifier.channels.segments import count_segments


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("a" * 160, 1),
        ("a" * 159 + "€", 2),
        ("[" * 69 + "ŵ", 1),
        ("🏏" * 35, 1),
        ("🏏" * 36, 2),
        ("a" * 152 + "€" + "a" * 152, 3),
    ],
)
def test_texts_are_counted_as_carriers_split_them(text, segments):
    assert count_segments(text) == segments
