"""Counts how many people meet each of a filter's conditions, and flags likely slips."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from campaigns.targeting import attributes, conditions
from campaigns.targeting.conditions import ATTRIBUTE, Condition
from campaigns.targeting.selection import Sample

# Finding a cause reads the sample again.
_MOST_CAUSES = 3


class Tally(NamedTuple):
    condition: str
    people: int
    exact: bool
    warning: str


def count(filter: Sequence[Condition], candidates: Sample) -> list[Tally]:
    """Count the people who meet each plain condition.

    `candidates` is the audience without its filter.
    """
    if not (plain := conditions.flattened(filter)):
        return []
    counts = attributes.count_meeting(plain, candidates.keys)
    tallies, causes_left = [], _MOST_CAUSES
    for condition, count in zip(plain, counts, strict=True):
        if warning := _warning(condition, count, candidates):
            warning += _cause(condition, candidates) if causes_left > 0 else ""
            causes_left -= 1
        people = round(count * candidates.weight)
        tallies.append(Tally(conditions.describe(condition), people, candidates.exact, warning))
    return tallies


def _warning(condition: Condition, count: int, candidates: Sample) -> str:
    text, everyone = conditions.describe(condition), len(candidates.keys)
    among = "" if candidates.exact else f" in a sample of {everyone:,}"
    if conditions.is_negative(condition) and count == everyone > 0:
        return f"“{text}” leaves out nobody{among}."
    return f"Nobody{among} meets “{text}”." if everyone and not count else ""


def _cause(condition: Condition, candidates: Sample) -> str:
    if not (field := condition["field"]).startswith(ATTRIBUTE):
        return ""
    name = field.removeprefix(ATTRIBUTE)
    if values := attributes.common_values(name, candidates.keys):
        return f" Its commonest values are {', '.join(f'“{value}”' for value in values)}."
    if attributes.count_meeting([conditions.clean(field, "exists", True)], candidates.keys)[0]:
        return ""
    offered = [*attributes.names(), *conditions.OWN_FIELDS]
    known = {other.casefold(): other for other in offered if other != name}
    alike = get_close_matches(name.casefold(), known, n=1)
    hint = f" Did you mean “{known[alike[0]]}”?" if alike else ""
    return f" None of them has an attribute called “{name}”.{hint}"
