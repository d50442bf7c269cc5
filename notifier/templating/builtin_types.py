"""Installs the types of templates/types/. One that exists already is the operator's to edit."""

import tomllib

from django.conf import settings

from notifier.codes import Channel, Priority
from notifier.models import NotificationType, TemplateVersion
from notifier.templating import notification_types

_AUTHOR = "Notifier"
# No member of staff can have this name, since it holds spaces.
_AUTHOR_OF_UPGRADES = "An upgrade of Notifier"


def install() -> None:
    existing = {
        type.key: type for type in NotificationType.objects.select_related("template_version")
    }
    for path in sorted((settings.BASE_DIR / "templates" / "types").glob("*.toml")):
        policy = tomllib.loads(path.read_text(encoding="utf-8"))
        templates = policy.pop("templates", {})
        if type := existing.get(path.stem):
            # Only where an app gives the variables: no caller's data has to suit the new text.
            if notification_types.declared_variables(type.key) and _is_unedited(
                type.template_version
            ):
                notification_types.replace_templates(type, templates, author=_AUTHOR_OF_UPGRADES)
            continue
        policy["priority"] = Priority.parse(policy["priority"])
        policy["channels"] = [Channel.parse(code) for code in policy["channels"]]
        if "fallback_channel" in policy:
            policy["fallback_channel"] = Channel.parse(policy["fallback_channel"])
        notification_types.save(path.stem, templates, author=_AUTHOR, **policy)


def _is_unedited(template_version: TemplateVersion | None) -> bool:
    if template_version is None:
        return False
    return template_version.author == (
        _AUTHOR if template_version.version == 1 else _AUTHOR_OF_UPGRADES
    )
