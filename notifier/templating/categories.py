"""Categories of types. They share the types' names, and none lies within another."""

from notifier.codes import Priority
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType

MARKETING = "marketing"


def default_for(key: str, priority: int) -> str:
    if priority != Priority.BULK:
        return ""
    return key if _has_members(key) else MARKETING


def check(key: str, category: str) -> None:
    """Refuse to nest categories, since an opt-out of the outer one would miss the inner's types."""
    if category in ("", key):
        return
    if _has_members(key):
        raise Invalid("category", f"{key} is itself a category, so it cannot be in another.")
    namesake = NotificationType.objects.filter(key=category).first()
    if namesake and namesake.category not in ("", category):
        raise Invalid(
            "category",
            f"{category} is a type in the category {namesake.category}. Name that category, "
            f"or first take {category} out of it.",
        )


def names() -> dict[str, bool]:
    """Return every type's and category's name, with whether it can be switched off or blocked."""
    types = list(NotificationType.objects.values_list("key", "category", "mandatory"))
    found = {key: not mandatory for key, _, mandatory in types}
    return found | {category: True for _, category, _ in types if category} | {MARKETING: True}


def check_can_be_stopped(name: str, *, field: str) -> None:
    can_be = names().get(name)
    if can_be is None:
        raise Refusal("unknown_type", "No type or category has this name.", field=field)
    if not can_be:
        raise Refusal("mandatory_type", "This type cannot be switched off.", field=field)


def _has_members(name: str) -> bool:
    others = NotificationType.objects.filter(category=name).exclude(key=name)
    return name == MARKETING or others.exists()
