"""Refuses a type that cannot be broadcast, and data that cannot fill its templates."""

from typing import Any

from campaigns.lists import rows
from campaigns.lists.models import RecipientList
from notifier.codes import Channel, Priority
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType
from notifier.notifications import data_check
from notifier.templating import notification_types, template_versions
from notifier.templating.locales import DEFAULT_LOCALE


def check_type(type: NotificationType) -> None:
    if obstacle := _obstacle(type):
        raise Invalid("type", f"{type.key} cannot be broadcast. {obstacle}")


def uses_rows(type: NotificationType, saved: RecipientList) -> bool:
    """Return whether the type's templates read a `row`, and the list has rows to give."""
    return bool(saved.columns) and any(
        rows.VARIABLE in template.names
        for channel in type.channels
        for template in template_versions.on_channel(type.template_version_id, channel).values()
    )


def check_data(type: NotificationType, data: dict[str, Any]) -> None:
    """Check data as a single notification's is, but in every locale, since anyone may get it."""
    for channel in map(Channel, type.channels):
        locales = template_versions.on_channel(type.template_version_id, channel)
        for locale in locales or [DEFAULT_LOCALE]:
            data_check.check(type, channel, data, None, locale=locale, channel_field="type")


def check_data_and_row(type: NotificationType, data: dict[str, Any], saved: RecipientList) -> None:
    """Check data beside the list's first row. A fault in another row fails only that person."""
    if rows.VARIABLE in data:
        raise Invalid(f"data.{rows.VARIABLE}", "This name holds each person's row of the list.")
    try:
        check_data(type, data | {rows.VARIABLE: rows.first(saved)})
    except Refusal as refusal:
        if (refusal.field or "").startswith(f"data.{rows.VARIABLE}."):
            detail = f"{refusal.detail} This was tried with the list's first row."
            raise Refusal(refusal.code, detail, field="listId") from None
        raise


def _obstacle(type: NotificationType) -> str | None:
    if type.priority == Priority.CRITICAL:
        return "It is critical, and a crowd would hold up login codes."
    if type.secret:
        return "It is secret, and a broadcast keeps its data."
    if type.digest:
        return "It gathers a digest for each person."
    if notification_types.declared_variables(type.key):
        return "Notifier sends it itself, with variables of its own."
    # A fan-out sends one channel, and never looks at what became of another.
    if type.channel_mode == NotificationType.ChannelMode.FIRST and len(type.channels) > 1:
        return "Its `channelMode` is `first`, and a broadcast goes by every channel."
    if type.fallback_channel:
        return "It has a `fallback`, which only single notifications take."
    if type.limits:
        return "It has `limits`, which only single notifications count against. Use a cap."
    return None
