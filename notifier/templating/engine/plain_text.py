"""Derives a mail's text part from its HTML. That has no known bound, so the helper does it."""

import re
from typing import Any

from notifier.templating.engine.faults import Runaway

_MOST_CHARACTERS = 1_000_000
# As in 10<sup>99</sup>, which must not become 1099.
_RAISED_DIGITS = re.compile(r"(?<=\d)(?=<sup\b[^<>]*>\d)", re.IGNORECASE)


def of_html(html: str) -> str:
    # Imported here, so that only helper processes that need it pay for it.
    from inscriptis import get_text
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.tag import CustomHtmlTagHandlerMapping

    struck = dict.fromkeys(("s", "del", "strike"), _mark_struck)
    config = ParserConfig(
        css=CSS_PROFILES["strict"],
        display_links=True,
        display_images=True,
        custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping(
            start_tag_mapping={**struck, "img": _name_image}, end_tag_mapping={**struck}
        ),
    )
    text = get_text(_RAISED_DIGITS.sub("^", html), config)
    # Mail is laid out with tables, whose padding means nothing in a proportional font.
    lines = (" ".join(line.split()) for line in text.splitlines())
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    if len(text) > _MOST_CHARACTERS:
        raise Runaway(f"Its text has over {_MOST_CHARACTERS:,} characters.", part="html")
    return text


def _mark_struck(state: Any, attributes: object = None) -> None:
    state.tags[-1].write("~~")


def _name_image(state: Any, attributes: dict[str, str]) -> None:
    if name := attributes.get("alt") or attributes.get("title"):
        # A link has brackets of its own.
        is_link = state.link_target and any(element.tag == "a" for element in state.tags)
        state.tags[-1].write(name if is_link else f"[{name}]")
