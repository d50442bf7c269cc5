"""A provider's own fields for a text, such as the ids that India's carriers ask for."""

from collections.abc import Iterable

from notifier.channels.content import Content
from notifier.providers.options import Options


class ExtraFields:
    """The account's `extra`, and over it the template's `options` for this kind of provider."""

    def __init__(self, options: Options, kind: str, reserved: Iterable[str]) -> None:
        """Read the account's `extra`.

        `reserved` are fields that only the adapter may set, such as the number.
        """
        self._kind = kind
        self._reserved = {name.lower() for name in reserved}
        self._of_account = {}
        for name, value in options.table("extra").items():
            if name.lower() in self._reserved:
                options.refuse(f"extra.{name}", "is a field that Notifier sets itself")
            if not isinstance(value, str | int | float):
                options.refuse(f"extra.{name}", "must be text, a number, true or false")
            self._of_account[name] = str(value).lower() if isinstance(value, bool) else str(value)

    def for_content(self, content: Content) -> dict[str, str]:
        given = (content.options or {}).get(self._kind, {})
        allowed = {name: text for name, text in given.items() if name.lower() not in self._reserved}
        return self._of_account | allowed
