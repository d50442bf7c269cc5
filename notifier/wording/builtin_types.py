"""Installs the types of templates/types/. One that exists already is the operator's to edit."""

import tomllib

from django.conf import settings

from notifier.codes import Channel, Priority
from notifier.models import NotificationType
from notifier.wording import notification_types


def install() -> None:
    existing = set(NotificationType.objects.values_list("key", flat=True))
    for path in sorted((settings.BASE_DIR / "templates" / "types").glob("*.toml")):
        if path.stem in existing:
            continue
        policy = tomllib.loads(path.read_text(encoding="utf-8"))
        policy["priority"] = Priority.parse(policy["priority"])
        policy["channels"] = [Channel.parse(code) for code in policy["channels"]]
        if "fallback_channel" in policy:
            policy["fallback_channel"] = Channel.parse(policy["fallback_channel"])
        notification_types.save(path.stem, policy.pop("templates", {}), author="Notifier", **policy)
