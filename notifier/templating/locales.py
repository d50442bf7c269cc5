"""Chooses among language tags."""

from functools import lru_cache

import langcodes

DEFAULT_LOCALE = "en"
# Allows another region, and no script or language that the person may not be able to read.
_FARTHEST = 10


@lru_cache(maxsize=4096)
def nearest(wanted: str, offered: tuple[str, ...]) -> str | None:
    """Return the best offered tag: itself, a shorter one in its script, or a close relative."""
    shorter = wanted
    while shorter and shorter not in offered:
        shorter = shorter.rpartition("-")[0]
    # `pt` is for everyone who reads Portuguese, though Brazil's may be closer to Portugal's.
    if shorter == wanted or (shorter and _parsed(shorter).script == _parsed(wanted).script):
        return shorter or None
    by_full_tag = {str(_parsed(tag)): tag for tag in sorted(offered, key=len, reverse=True)}
    by_full_tag.pop("und", None)
    closest, _ = langcodes.closest_match(_parsed(wanted), sorted(by_full_tag), _FARTHEST)
    return by_full_tag.get(closest) or shorter or None


@lru_cache(maxsize=4096)
def for_formats(person: str, template: str) -> str:
    """Return the locale for formats.

    It is the person's if the text is in their language, so that no message mixes two.
    """
    theirs, texts = _parsed(person or template), _parsed(template)
    if (theirs.language, theirs.script) == (texts.language, texts.script):
        # Someone with plain `pt` who reads the `pt-PT` wording has no region to prefer.
        return person if "-" in person else template
    return template


def _parsed(tag: str) -> langcodes.Language:
    """Parse a tag, filling in its likely script and region and replacing an old code."""
    while tag:
        try:
            return langcodes.Language.get(tag).maximize()
        except ValueError:
            tag = tag.rpartition("-")[0]
    return langcodes.Language.get("und")
