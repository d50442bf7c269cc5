"""What a benchmark reports."""

from dataclasses import dataclass
from operator import ge, lt
from statistics import median


@dataclass
class Figure:
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    under: float | None = None

    @property
    def verdict(self):
        for bound, holds, words in ((self.at_least, ge, "at least"), (self.under, lt, "under")):
            if bound is not None:
                return f"{words} {bound:,g}: {'met' if holds(self.value, bound) else 'MISSED'}"
        return ""

    def __str__(self):
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"{self.name:<66} {value:>9} {self.unit:<6} {self.verdict}"


def interleaved(**contenders):
    """Three rounds of each, taken in turn, so that the machine's noise falls on all alike."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(3)]
    return {name: [each[name] for each in rounds] for name in contenders}


def ratio(ours, theirs):
    return median(a / b for a, b in zip(ours, theirs, strict=True))


def percentile(values, percent):
    return sorted(values)[min(len(values) - 1, len(values) * percent // 100)]
