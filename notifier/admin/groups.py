"""The three ready permission groups. Each page's module grants what its users need."""

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission
from django.core.exceptions import ImproperlyConfigured

SUPPORT = "Support"
MARKETING = "Marketing"
ON_CALL = "On-call"

_granted: dict[str, set[str]] = {SUPPORT: set(), MARKETING: set(), ON_CALL: set()}


def grant(group: str, *permissions: str) -> None:
    """Give a group permissions, named as for `has_perm`, such as `campaigns.view_campaign`."""
    _granted[group].update(permissions)


def install() -> None:
    """Create the groups, on every migrate. It only adds permissions, so an operator's own stay."""
    # Django makes an app's permissions when its own turn comes, which may be later.
    for app in apps.get_app_configs():
        create_permissions(app, verbosity=0)
    known = {
        f"{permission.content_type.app_label}.{permission.codename}": permission
        for permission in Permission.objects.select_related("content_type")
    }
    for name, wanted in _granted.items():
        if unknown := wanted - known.keys():
            raise ImproperlyConfigured(f"No model declares {', '.join(sorted(unknown))}.")
        group, _ = Group.objects.get_or_create(name=name)
        group.permissions.add(*(known[permission] for permission in wanted))
