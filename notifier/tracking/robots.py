"""Tells a person's click from a scanner's, a link preview's or a prefetch."""

import re

from django.http import HttpRequest

# Every browser opens with one of two names. Robots that borrow one mostly add their own.
_ROBOT = re.compile(
    r"^(?!mozilla/|opera/).|(?<!cu)bot\b|crawl|spider|preview|scan|externalhit|\+https?:", re.I
)
_PURPOSES = ("Sec-Purpose", "Purpose", "X-Purpose", "X-Moz")


def is_automatic(request: HttpRequest) -> bool:
    purpose = " ".join(request.headers.get(name, "") for name in _PURPOSES).lower()
    return (
        request.method != "GET"
        or "prefetch" in purpose
        or "preview" in purpose
        or bool(_ROBOT.search(request.headers.get("User-Agent", "")))
    )
