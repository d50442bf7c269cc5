"""Notices placeholders that were pasted in from another tool, and would be sent as they are."""

import re

from notifier.templating.rendering import sources
from notifier.templating.template_versions import Templates

_NAME = r"[A-Za-z_][\w.:-]{0,60}"
_OURS = re.compile(r"\{\{[^{}]*\}\}|\{%[^{}]*%\}")
_THEIRS = re.compile(
    "|".join(
        [
            r"\*\|[^|\n]{1,60}\|\*",  # *|FNAME|*
            rf"%%{_NAME}%%",  # %%first_name%%
            r"(?<![\w%])%(?:recipient\.\w{1,60}|[A-Z][A-Z_]{2,60})%",  # %FIRSTNAME%
            rf"\[\[ ?{_NAME} ?\]\]",  # [[first_name]]
            rf"\[% ?{_NAME} ?%\]",  # [%first_name%]
            rf"<%=? ?{_NAME} ?%>",  # <%= first_name %>
            r"\$?\{[$!]?[A-Za-z_][\w.]{0,60}\}",  # ${name}, {$name}, {!Contact.Name}, {name}
        ]
    )
)
_MOST_WARNINGS = 10


def warnings(templates: Templates) -> list[str]:
    """Return a sentence for each placeholder that was pasted in from another tool."""
    places: dict[str, str] = {}
    for locale, by_channel in templates.items():
        for parts in by_channel.values():
            for part, given in parts.items():
                for name, source in sources(part, given):
                    for tag in _THEIRS.findall(_OURS.sub(" ", source)):
                        places.setdefault(tag, f"{locale} {name}")
    return [
        f"The {place} has {tag}, which looks like another tool's merge tag and would be sent as "
        'it is. Here, a name is written {{ user.first_name | default("there") }}.'
        for tag, place in list(places.items())[:_MOST_WARNINGS]
    ]
