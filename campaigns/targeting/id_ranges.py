"""Finds where a set of recipient ids lies. Each restore leaves a gap of billions between them."""

import math
import random
from typing import Self

from django.db import connection

# A gap up to this wide stays inside a range.
_STRIDE = 100_000

# Each stride reaches the last id within it. One that gets nowhere has come to a range's end.
_RANGES = """
WITH RECURSIVE walk (first, last) AS (
    SELECT min(id), min(id) FROM ({ids}) AS m
    UNION ALL
    SELECT CASE WHEN near IS NULL THEN far ELSE first END, coalesce(near, far) FROM walk, LATERAL (
        SELECT (SELECT max(id) FROM ({ids}) AS m WHERE id > last AND id <= last + {stride}),
            (SELECT min(id) FROM ({ids}) AS m WHERE id > last)
        OFFSET 0
    ) AS next (near, far)
    WHERE far IS NOT NULL
)
SELECT first, max(last) FROM walk WHERE first IS NOT NULL GROUP BY first ORDER BY first
"""


class IdRanges(list[range]):
    """Ranges of ids in ascending order, which are measured as if no gap lay between them."""

    @classmethod
    def covering(cls, ids: str) -> Self:
        """Find the ranges of a query that selects `id`. An index must give those in order."""
        with connection.cursor() as cursor:
            cursor.execute(_RANGES.format(ids=ids, stride=_STRIDE), [])
            return cls(range(first, last + 1) for first, last in cursor.fetchall())

    @property
    def span(self) -> int:
        return sum(map(len, self))

    def probes(self, step: int, width: int) -> list[range]:
        """Return a short range at random among every `step` ids, cut off at any gap.

        At even distances they would fall in step with patterns in the data. The seed keeps a page
        steady.
        """
        pick, places = random.Random(0).randrange, math.ceil(step / width)
        starts = [at + width * pick(places) for at in range(0, self.span, width * places)]
        probes, passed = list[range](), 0
        for ids in self:
            probes += (ids[at - passed :][:width] for at in starts if 0 <= at - passed < len(ids))
            passed += len(ids)
        return probes
