"""Tells the sender what was assumed about a file, and what was left out of rows that were kept."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

# Takes a row's number and a sentence about it, which must quote nothing personal.
Note = Callable[[int, str], object]

_SHOWN_ROWS = 5
# Each line of JSON may bring names of its own.
_MAX_SENTENCES = 100


class Notes:
    def __init__(self) -> None:
        self.about_file: list[str] = []
        self._counts = Counter[str]()
        self._first_rows = defaultdict[str, list[int]](list)

    def add(self, number: int, sentence: str) -> None:
        if sentence in self._counts or len(self._counts) < _MAX_SENTENCES:
            self._counts[sentence] += 1
            if self._counts[sentence] <= _SHOWN_ROWS:
                self._first_rows[sentence].append(number)

    def sentences(self) -> list[str]:
        return self.about_file + [
            f"{name_rows(self._first_rows[sentence], count)}: {sentence}"
            for sentence, count in self._counts.items()
        ]


def name_rows(first: Sequence[int], count: int) -> str:
    """Return `Row 2`, `Rows 2, 3`, or the first few and how many more."""
    shown = first[:_SHOWN_ROWS]
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return f"{'Row' if count == 1 else 'Rows'} {', '.join(map(str, shown))}{more}"
