"""The front page: the panels that apps have added, as far as the user may see them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.template.loader import render_to_string

Source = Callable[[HttpRequest], dict[str, Any] | None]


class _Panel(NamedTuple):
    order: int
    title: str
    template: str
    permission: str
    wide: bool
    live: bool
    source: Source


_panels: list[_Panel] = []


def panel(
    title: str,
    template: str,
    *,
    permission: str,
    order: int = 50,
    wide: bool = False,
    live: bool = True,
) -> Callable[[Source], Source]:
    """Add a card, whose template gets what the function returns. A live one refreshes itself.

    While the function returns None, the card is left out.
    """

    def add(source: Source) -> Source:
        _panels.append(_Panel(order, title, template, permission, wide, live, source))
        return source

    return add


def add_panels(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    shown = [
        panel._asdict() | {"html": render_to_string(panel.template, values, request)}
        for panel in sorted(_panels, key=lambda panel: panel.order)
        if request.user.has_perm(panel.permission) and (values := panel.source(request)) is not None
    ]
    return context | {"title": "Front page", "panels": shown}
