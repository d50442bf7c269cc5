"""Tells from a delivery's template which group of an experiment its person was in.

A delivery is in a group once the claim has let it through, or has held it out. Whoever was
skipped for another reason is in none, so that all groups are drawn from the same people.
"""

from functools import lru_cache

from notifier.codes import REACHED, Reason, Status
from notifier.deliveries import Delivery
from notifier.models import Template

# Rows store these numbers, so they are permanent.
HOLDOUT = 0
# Variants count up from here. A wording that is no variant is in this group too.
FIRST = 1
MAX_VARIANTS = 8
# After a first wave, those sent the chosen variant, and those held out meanwhile. Their turn
# came later, so they are kept out of the comparison.
REST = 9
REST_HOLDOUT = 10

_OF_TEMPLATE = f"""(
    SELECT coalesce(v.group, {FIRST}) FROM notifier_template t
    JOIN notifier_templateversion v ON v.id = t.template_version_id WHERE t.id = d.template
)"""
# As `for_delivery`, in SQL about the delivery `d`.
OF_DELIVERY = f"""CASE
    WHEN d.account <> 0 OR d.status IN ({Status.SENT.value}, {Status.DELIVERED.value})
        THEN {_OF_TEMPLATE}
    WHEN d.reason = {Reason.HOLDOUT.value}
        THEN CASE WHEN {_OF_TEMPLATE} = {REST} THEN {REST_HOLDOUT} ELSE {HOLDOUT} END
END"""


def for_delivery(delivery: Delivery) -> int | None:
    # Only a claim that lets it through gives it an account, and an inbox item needs none.
    if delivery.account or delivery.status in REACHED:
        return _of_template(delivery.template)
    if delivery.reason == Reason.HOLDOUT:
        return REST_HOLDOUT if _of_template(delivery.template) == REST else HOLDOUT
    return None


@lru_cache(maxsize=4096)
def _of_template(template: int) -> int:
    found = Template.objects.filter(pk=template).values_list("template_version__group", flat=True)
    return found.first() or FIRST
