"""Creates and changes notification types."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from django.db import transaction
from django.forms import model_to_dict

from notifier.channels import STORED, TO_PHONES
from notifier.codes import Channel, Priority
from notifier.errors import Invalid
from notifier.models import NotificationType, TemplateVersion
from notifier.templating import (
    categories,
    checking,
    restore_hold,
    template_versions,
    trigger_changes,
)
from notifier.templating.rendering import RESERVED_VARIABLES

KEY_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}"
NO_SECRET_ITEMS = "A secret type cannot use the inbox, which would keep its text."

_KEY_RULE = "Use up to 100 letters, digits and the characters _ . : -"
_YEAR = 366 * 86_400
# The least and the most that each number of a policy may be.
RANGES = {
    "ttl_seconds": (1, _YEAR),
    "max_attempts": (1, 100),
    "retry_seconds": (0.01, 3600),
    "fallback_after_seconds": (0, _YEAR),
    "cap_count": (1, 1_000_000),
    "cap_seconds": (1, _YEAR),
}

DEFAULTS: dict[str, Any] = {
    "channel_mode": NotificationType.ChannelMode.ALL,
    "fallback_channel": None,
    "fallback_after_seconds": None,
    "on_unknown": NotificationType.OnUnknown.RESEND,
    "mandatory": False,
    "default_enabled": True,
    "secret": False,
    "cap_count": None,
    "cap_seconds": None,
    "labels": {},
    "hidden": False,
    "quiet_hours": True,
    "digest": None,
    "trigger": None,
}
DEFAULTS_BY_PRIORITY = {
    Priority.CRITICAL: {"ttl_seconds": 3600, "max_attempts": 8, "retry_seconds": 1},
    Priority.TRANSACTIONAL: {"ttl_seconds": 86_400, "max_attempts": 8, "retry_seconds": 2},
    Priority.BULK: {"ttl_seconds": 3 * 86_400, "max_attempts": 8, "retry_seconds": 5},
}

_ONLY_FOR_DIGESTS = (
    "The wording needs a digest's `items` or `count`, which a type that does not gather lacks. "
    "Reword it, or give them a default() if callers send them."
)
_OF_A_DIGEST = checking.Variables(
    frozenset({"items", "count"}), True, "A digest has each request's data in `items`: items[0].{}"
)
_DECLARED: dict[str, checking.Variables] = {}
_FIXED_CHANNELS: dict[str, list[Channel]] = {}


@transaction.atomic
def save(
    key: str, templates: template_versions.Templates, *, author: str, **policy: Any
) -> NotificationType:
    """Replace a type. `policy` holds its fields; those left out take defaults."""
    policy = DEFAULTS | DEFAULTS_BY_PRIORITY[policy["priority"]] | policy
    policy.setdefault("category", categories.default_for(key, policy["priority"]))
    policy.setdefault("limits", default_limits(templates, policy))
    check(key, templates, policy)
    trigger_changes.note(key, policy["trigger"])
    type, _ = NotificationType.objects.update_or_create(key=key, defaults=policy)
    restore_hold.apply(type)
    _use(type, templates, author)
    return type


def default_limits(
    templates: template_versions.Templates, policy: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Return limits against SMS pumping, if the type is one that a sign-up form may send."""
    # A request may name any channel that has a template.
    codes = {code for by_channel in templates.values() for code in by_channel}
    if policy["priority"] != Priority.CRITICAL or codes.isdisjoint(c.code for c in TO_PHONES):
        return []
    return [
        {"per": "address", "count": 5, "perSeconds": 600},
        {"per": "prefix", "count": 30, "perSeconds": 600},
    ]


@transaction.atomic
def replace_templates(
    type: NotificationType, templates: template_versions.Templates, *, author: str
) -> TemplateVersion:
    """Replace a type's templates, and leave its policy as it is."""
    type = NotificationType.objects.select_for_update(no_key=True).get(pk=type.pk)
    check_replacement(type, templates)
    return _use(type, templates, author)


def declare_variables(key: str, names: Iterable[str], *, with_data: bool = False) -> None:
    """Declare the variables that an app gives this type, so that any other is refused.

    Call it in `AppConfig.ready()`. `with_data` says that callers can add keys of their own. A
    template may then use any other name, as long as it has a default.
    """
    _DECLARED[key] = checking.Variables(frozenset(names), with_data)


def declare_channels(key: str, channels: Iterable[Channel]) -> None:
    """Declare the channels on which an app sends this type, so that any other is refused."""
    _FIXED_CHANNELS[key] = list(channels)


def declared_variables(key: str) -> checking.Variables | None:
    return _DECLARED.get(key)


def check(key: str, templates: template_versions.Templates, policy: Mapping[str, Any]) -> None:
    if not re.fullmatch(KEY_PATTERN, key):
        raise Invalid("key", _KEY_RULE)
    if policy["category"] and not re.fullmatch(KEY_PATTERN, policy["category"]):
        raise Invalid("category", _KEY_RULE)
    categories.check(key, policy["category"])
    channels, fallback = policy["channels"], policy["fallback_channel"]
    if fallback in channels:
        raise Invalid("fallback.channel", "Must differ from the type's channels.")
    if fallback and policy["fallback_after_seconds"] >= policy["ttl_seconds"]:
        raise Invalid("fallback.afterSeconds", "Must be less than ttlSeconds.")
    check_secrecy(policy["secret"], channels, "channels")
    check_secrecy(policy["secret"], [fallback], "fallback.channel")
    before = NotificationType.objects.filter(key=key).first()
    if fixed := _FIXED_CHANNELS.get(key):
        _check_channels(fixed, policy)
    if gathers := bool(policy.get("digest")):
        _check_can_gather(key, policy)
    if policy.get("trigger"):
        trigger_changes.check(key, templates, policy, is_sent_by_app=key in _DECLARED)
    # Becoming mandatory or a digest takes variables away, so unchanged templates are checked then.
    kept = before.template_version if before and before.mandatory >= policy["mandatory"] else None
    if gathers and before and not before.digest:
        kept = None
    # A type with no templates at all lends its policy to campaigns, which bring their own.
    if templates or policy["priority"] != Priority.BULK:
        template_versions.check(
            templates,
            [*channels, fallback] if fallback else channels,
            known=_OF_A_DIGEST if gathers else declared_variables(key),
            is_mandatory=policy["mandatory"],
            stored=template_versions.as_templates(kept),
        )
    if before and before.digest and not gathers and _is_for_digests(templates):
        raise Invalid("digest", _ONLY_FOR_DIGESTS)


def check_replacement(type: NotificationType, templates: template_versions.Templates) -> None:
    """Refuse templates that do not suit a type's present policy, as an old version's may not."""
    check(type.key, templates, model_to_dict(type))
    # Callers may send `items` themselves, and the present wording then shows that they do.
    present = template_versions.as_templates(type.template_version)
    if not type.digest and _is_for_digests(templates) and not _is_for_digests(present):
        raise Invalid("templates", _ONLY_FOR_DIGESTS)


def check_secrecy(is_secret: bool, channels: Iterable[int], field: str) -> None:
    if is_secret and any(channel in STORED for channel in channels):
        raise Invalid(field, NO_SECRET_ITEMS)


def _is_for_digests(templates: template_versions.Templates) -> bool:
    """Return whether templates need a digest's variables, and no others of a caller's."""
    needed = set[str]()
    for locale, by_channel in templates.items():
        for code, parts in by_channel.items():
            own, borrowed = template_versions.unsaved(Channel.parse(code), parts, locale).outlines()
            needed |= checking.needed_variables({**own, **borrowed}) - RESERVED_VARIABLES
    return bool(needed) and needed <= _OF_A_DIGEST.names


def _check_can_gather(key: str, policy: Mapping[str, Any]) -> None:
    if policy["priority"] == Priority.CRITICAL:
        raise Invalid("digest", "A critical type must go at once, so it cannot gather digests.")
    if policy["secret"]:
        raise Invalid("digest", "A digest keeps its items' data, so its type cannot be secret.")
    if key in _DECLARED:
        raise Invalid("digest", "An app sends this type to whole audiences, so it cannot gather.")


def _check_channels(fixed: list[Channel], policy: Mapping[str, Any]) -> None:
    always = f"Goes by {' or '.join(channel.code for channel in fixed)}, with no fallback."
    chosen = set(policy["channels"])
    if not chosen <= set(fixed):
        raise Invalid("channels", always)
    if chosen == set(fixed) and policy["channel_mode"] != NotificationType.ChannelMode.ALL:
        raise Invalid("channelMode", "Goes by every one of its channels.")
    if policy["fallback_channel"]:
        raise Invalid("fallback", always)


def _use(
    type: NotificationType, templates: template_versions.Templates, author: str
) -> TemplateVersion:
    template_version = template_versions.save(
        templates, author=author, previous=type.template_version, type=type
    )
    type.template_version = template_version
    type.save(update_fields=["template_version"])
    return template_version
