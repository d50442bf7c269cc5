"""Links from the overview to a narrower or a differently grouped one."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.utils.http import urlencode

from notifier.stats.reports import Selection


class Links(NamedTuple):
    selection: Selection
    by: tuple[str, ...]

    def to(self, section: str = "", **changes: Any) -> str:
        """Return the query of this overview with some changes. A change to None is ignored."""
        wanted = replace(self.selection, **{name: to for name, to in changes.items() if to})
        query = {
            "from": wanted.first,
            "to": wanted.last,
            "type": wanted.type,
            "channel": wanted.channel and wanted.channel.code,
            "account": wanted.account,
            "by": ",".join(self.by),
        }
        given = {name: str(value) for name, value in query.items() if value}
        return f"?{urlencode(given)}#{section}".removesuffix("#")
