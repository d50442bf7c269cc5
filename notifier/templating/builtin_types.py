"""Installs the built-in types and layout. One that exists already is the operator's to edit."""

import tomllib

from django.conf import settings

from notifier.codes import Channel, Priority
from notifier.models import Layout, NotificationType, TemplateVersion
from notifier.templating import layout_changes, notification_types
from notifier.templating.rendering import DEFAULT_LAYOUT

_AUTHOR = "Notifier"
# No member of staff can have this name, since it holds spaces.
_AUTHOR_OF_UPGRADES = "An upgrade of Notifier"


def install() -> None:
    if not Layout.objects.filter(key=DEFAULT_LAYOUT).exists():
        source = (settings.BASE_DIR / "templates" / "layouts" / "default.jinja").read_text("utf-8")
        layout_changes.save(DEFAULT_LAYOUT, source, author=_AUTHOR)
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
