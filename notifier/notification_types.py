"""Creates and changes notification types."""

import re
from typing import Any

from django.db import transaction

from notifier import wordings
from notifier.codes import Priority
from notifier.errors import Invalid
from notifier.models import NotificationType

KEY_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}"

_DEFAULTS: dict[str, Any] = {
    "channel_mode": NotificationType.ChannelMode.ALL,
    "fallback_channel": None,
    "fallback_after_seconds": None,
    "on_unknown": NotificationType.OnUnknown.RESEND,
    "mandatory": False,
    "default_enabled": True,
    "secret": False,
    "cap_count": None,
    "cap_seconds": None,
}
_DEFAULTS_BY_PRIORITY = {
    Priority.CRITICAL: {"ttl_seconds": 3600, "max_attempts": 8, "retry_seconds": 1},
    Priority.TRANSACTIONAL: {"ttl_seconds": 86_400, "max_attempts": 8, "retry_seconds": 2},
    Priority.BULK: {"ttl_seconds": 3 * 86_400, "max_attempts": 8, "retry_seconds": 5},
}


@transaction.atomic
def save(
    key: str, templates: wordings.Templates, *, author: str, **policy: Any
) -> NotificationType:
    """Replaces a type. `policy` holds the model's fields; those left out take their defaults."""
    if not re.fullmatch(KEY_PATTERN, key):
        raise Invalid("key", "Use up to 100 letters, digits and the characters _ . : -")
    policy = _DEFAULTS | _DEFAULTS_BY_PRIORITY[policy["priority"]] | policy
    channels, fallback = policy["channels"], policy["fallback_channel"]
    if fallback in channels:
        raise Invalid("fallback.channel", "Must differ from the type's channels.")
    if fallback and policy["fallback_after_seconds"] >= policy["ttl_seconds"]:
        raise Invalid("fallback.afterSeconds", "Must be less than ttlSeconds.")
    # A type with no templates at all lends its policy to campaigns, which bring their own.
    if templates or policy["priority"] != Priority.BULK:
        wordings.check(templates, [*channels, fallback] if fallback else channels)
    type, _ = NotificationType.objects.update_or_create(key=key, defaults=policy)
    type.wording = wordings.save(templates, author=author, previous=type.wording, type=type)
    type.save(update_fields=["wording"])
    return type
