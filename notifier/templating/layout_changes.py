"""Saves and deletes layouts, unless that would break a template that is in use."""

import re
from collections.abc import Callable, Iterable, Iterator

from django.db import transaction

from notifier import channels
from notifier.codes import Channel
from notifier.errors import Conflict, Invalid, NotFound, Refusal
from notifier.models.types import Layout, LayoutVersion, NotificationType, Template
from notifier.templating import checking, layouts, notification_types
from notifier.templating.engine import outline
from notifier.templating.rendering import (
    DEFAULT_LAYOUT,
    RESERVED_VARIABLES,
    CompiledTemplate,
    LayoutSource,
    TemplateFault,
)

MAX_CHARACTERS = 500_000

# Each gives the wordings that may still be sent, as a name for staff and the wording's id.
Users = Callable[[], Iterable[tuple[str, int]]]
# A template can include its own other parts by these names.
_PART_NAMES = {part.name for spec in channels.ALL for part in spec.parts} - {"layout", "markdown"}


def _types() -> Iterable[tuple[str, int]]:
    types = NotificationType.objects.filter(template_version__isnull=False)
    return [
        (f"type {key}", template_version)
        for key, template_version in types.values_list("key", "template_version")
    ]


_USERS: list[Users] = [_types]


def add_users(users: Users) -> None:
    """Register an app's own template versions as users of layouts.

    Call it in `AppConfig.ready()`.
    """
    _USERS.append(users)


def find(key: str) -> Layout:
    if layout := Layout.objects.filter(key=key).first():
        return layout
    raise NotFound("unknown_layout", "No layout has this key.", field="key")


@transaction.atomic
def save(key: str, source: str, *, author: str) -> Layout:
    """Save a layout as a new version, unless nothing has changed."""
    # Before a row is made for it.
    _check_key(key)
    Layout.objects.get_or_create(key=key)
    layout = Layout.objects.select_for_update().get(key=key)
    if layout.version and layout.source == source:
        return layout
    check(key, source)
    layout.source, layout.version = source, layout.version + 1
    layout.save()
    LayoutVersion.objects.create(
        layout=layout, version=layout.version, source=source, author=author
    )
    layouts.forget(key)
    return layout


@transaction.atomic
def delete(key: str) -> None:
    # Waits for whoever is saving a template that uses it.
    layouts.stored(key)
    layout = find(key)
    if key == DEFAULT_LAYOUT:
        raise Conflict("layout_in_use", "Markdown mail uses it. Edit it instead.", field="key")
    if names := used_by(key):
        raise Conflict("layout_in_use", f"It is used by {', '.join(names[:10])}.", field="key")
    layout.delete()
    layouts.forget(key)


def used_by(key: str) -> list[str]:
    """Return the types, campaigns and other layouts that use a layout."""
    names = [name for name, _ in _templates_using(key)]
    for other in Layout.objects.filter(source__contains=key).exclude(key=key):
        if key in outline.parse(other.source).layouts:
            names.append(f"layout {other.key}")
    return sorted(set(names))


def _check_key(key: str) -> None:
    if not re.fullmatch(notification_types.KEY_PATTERN, key):
        raise Invalid("key", "Use up to 100 letters, digits and the characters _ . : -")
    if key.partition(".")[0] in _PART_NAMES:
        raise Invalid("key", "This is the name of a part of a template. Choose another.")


def check(key: str, source: str) -> None:
    _check_key(key)

    def changed(wanted: str) -> str | None:
        return source if wanted == key else layouts.stored(wanted)

    try:
        checking.check_layout(key, as_standalone_email(key, changed))
    except TemplateFault as fault:
        raise Refusal("invalid_template", str(fault), field="source") from None
    for name, before in _templates_using(key):
        after = CompiledTemplate(
            before.channel, before.parts, locale=before.locale, layouts=changed
        )
        mandatory = NotificationType.objects.filter(
            template_version__templates=before.id, mandatory=True
        )
        if fault_text := _what_breaks(before, after, mandatory.exists()):
            where = f"the {before.locale} {before.channel.code} template of {name}"
            detail = f"This would break {where}. {fault_text}"
            raise Refusal("invalid_template", detail, field="source")


def as_standalone_email(key: str, layout_source: LayoutSource) -> CompiledTemplate:
    """Return a mail template that shows a layout by itself."""
    parts = {"subject": key, "text": key, "html": f'{{% include "{key}" %}}'}
    return CompiledTemplate(Channel.EMAIL, parts, layouts=layout_source)


def _what_breaks(before: CompiledTemplate, after: CompiledTemplate, is_mandatory: bool) -> str:
    try:
        checking.check(after, is_mandatory=is_mandatory)
    except TemplateFault as fault:
        return str(fault)
    new = _needed(after) - _needed(before) - RESERVED_VARIABLES
    if new:
        name = min(new)
        lack = "People may lack" if name.startswith("user.") else "Its senders may not give"
        return f'{lack} `{name}`. Write {name} | default("…").'
    return ""


def _needed(template: CompiledTemplate) -> set[str]:
    own, borrowed = template.outlines()
    own_kind = channels.spec_for(template.channel).address_kind
    always_there = {
        "id",
        *(name for name, kind in channels.ADDRESS_FIELDS.items() if kind == own_kind),
    }
    fields = checking.needed_user_fields(borrowed | own) - always_there
    return checking.needed_variables(borrowed | own) | {f"user.{field}" for field in fields}


def _templates_using(key: str) -> Iterator[tuple[str, CompiledTemplate]]:
    names = {template_version: name for users in _USERS for name, template_version in users()}
    candidates = Template.objects.filter(
        template_version__in=names, parts__iregex="extends|include|import|layout|markdown"
    )
    for row in candidates.order_by("id").iterator(chunk_size=20):
        template = CompiledTemplate(
            Channel(row.channel), row.parts, row.id, locale=row.locale, layouts=layouts.stored
        )
        if key in template.layouts:
            yield names[row.template_version_id], template
