"""The sidebar. It shows each member of staff only the pages that they may open."""

from typing import Any, NamedTuple

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst

from notifier.admin.groups import MARKETING, ON_CALL, SUPPORT

# Its links stand beside the front page's, under no heading.
TOP = ""
SETUP = "Setup"
RECORDS = "Records"


class _Link(NamedTuple):
    order: int
    title: str
    icon: str
    model: type[Model]


_entries: dict[str, list[_Link]] = {
    section: [] for section in (TOP, SUPPORT, MARKETING, ON_CALL, SETUP, RECORDS)
}


def add(section: str, model: type[Model], *, icon: str, title: str = "", order: int = 50) -> None:
    """Link to a model's list. `icon` names a Material Symbol."""
    title = title or capfirst(str(model._meta.verbose_name_plural))
    _entries[section].append(_Link(order, title, icon, model))


def sections(request: HttpRequest) -> list[dict[str, Any]]:
    front = {"title": "Front page", "icon": "home", "link": reverse("admin:index")}
    found: list[dict[str, Any]] = [
        {
            "title": section,
            "collapsible": section == RECORDS,
            "items": [
                {"title": entry.title, "icon": entry.icon, "link": _link(entry.model)}
                for entry in sorted(entries, key=lambda entry: entry.order)
                if admin.site.get_model_admin(entry.model).has_view_or_change_permission(request)
            ],
        }
        for section, entries in _entries.items()
    ]
    found[0]["items"].insert(0, front)
    return found


def _link(model: type[Model]) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
