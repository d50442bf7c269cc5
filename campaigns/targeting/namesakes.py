"""Keeps the meaning of requests written for version 1.0, in which `email` named an attribute.

So did `phone` and `createdAt`. Stored conditions are safe: they spell it `attributes.email`.
"""

from collections.abc import Sequence

from campaigns.targeting import conditions
from campaigns.targeting.conditions import ATTRIBUTE, Condition
from campaigns.targeting.selection import Selection

_NEWER_FIELDS = ("email", "phone", conditions.CREATED_AT)


def is_ambiguous(condition: Condition) -> bool:
    """One inside an `any` is not, since version 1.0 had no `any`."""
    return condition.get("field") in _NEWER_FIELDS


def as_attribute(condition: Condition) -> Condition:
    if not is_ambiguous(condition):
        return condition
    return {**condition, "field": ATTRIBUTE + condition["field"]}


def resolve(filter: Sequence[Condition]) -> list[Condition]:
    """Such a name stays an attribute if anyone who meets the other conditions has one.

    This may read everyone: a sample could miss one import's people, and send to all the rest.
    """
    others = Selection(filter=[condition for condition in filter if not is_ambiguous(condition)])
    names = {condition["field"] for condition in filter if is_ambiguous(condition)}
    held = {name for name in names if others.has_anyone(("r.attributes ? %s", [name]))}
    return [as_attribute(each) if each.get("field") in held else each for each in filter]
