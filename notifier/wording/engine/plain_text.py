"""Derives a mail's text part from its HTML. That has no known bound, so the helper does it."""

import re

from notifier.wording.engine.faults import Runaway

_MOST_CHARACTERS = 1_000_000


def of_html(html: str) -> str:
    # Imported here, so that only helper processes that need it pay for it.
    from inscriptis import get_text
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.model.config import ParserConfig

    config = ParserConfig(css=CSS_PROFILES["strict"], display_links=True, display_images=True)
    text = get_text(html, config)
    # Mail is laid out with tables, whose padding means nothing in a proportional font.
    lines = (" ".join(line.split()) for line in text.splitlines())
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    if len(text) > _MOST_CHARACTERS:
        raise Runaway(f"Its text has over {_MOST_CHARACTERS:,} characters.", part="html")
    return text
