"""Keeps a member of staff's account in step with what the provider says about them."""

import re
from itertools import chain, count
from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import Group, User
from django.db import transaction

from notifier.models.staff import StaffIdentity
from notifier.sign_on import group_claim, options, sessions
from notifier.sign_on.errors import SignOnFailed
from notifier.sign_on.options import SUPERUSER


def admit(claims: dict[str, Any]) -> User:
    """Update and return the account to log in to.

    Someone who is refused still loses any lost groups.
    """
    given = options.current()
    theirs = group_claim.read(claims) or []
    granted = {ours for ours, group in given.grants if group in theirs}
    groups = list(Group.objects.filter(name__in=granted - {SUPERUSER}))
    is_welcome = bool(groups) or SUPERUSER in granted

    # Never by name or mailbox: people change those, and some providers let them choose any.
    key = {"issuer": given.issuer, "subject": claims["sub"]}
    if is_welcome:
        only_if_new: dict[str, Any] = {"user": lambda: _new_user(claims)}
        StaffIdentity.objects.get_or_create(**key, defaults=only_if_new)
    identity = StaffIdentity.objects.filter(**key).first()
    if identity:
        _give_only(identity.user_id, groups, is_superuser=SUPERUSER in granted)
    if not identity or not is_welcome:
        raise SignOnFailed(f"{_name(claims)} has no access to Notifier. {_why(claims, granted)}")
    if not identity.user.is_active:
        raise SignOnFailed(
            f"The account {identity.user} has been made inactive in Notifier. "
            "A superuser can make it active again, under Staff."
        )
    return identity.user


def _name(claims: dict[str, Any]) -> str:
    name = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    # What Django allows in a username, with room for a number.
    return User.normalize_username(re.sub(r"[^\w.@+-]", "-", str(name)))[:140]


def _new_user(claims: dict[str, Any]) -> User:
    wanted = _name(claims)
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    free = next(name for name in names if not User.objects.filter(username__iexact=name).exists())
    return User.objects.create_user(free)


@transaction.atomic
def _give_only(user_id: int, groups: list[Group], *, is_superuser: bool) -> None:
    user = User.objects.select_for_update(no_key=True).get(pk=user_id)
    before = _access(user)
    user.groups.set(groups)
    user.is_superuser, user.is_staff = is_superuser, is_superuser or bool(groups)
    # One set from the command line would outlast their removal at the provider.
    if user.has_usable_password():
        user.set_unusable_password()
    user.save()
    sessions.end_if_locked_out(user)
    if (after := _access(user)) != before:
        what = f"Single sign-on changed their access from {before} to {after}."
        LogEntry.objects.log_actions(user.pk, [user], CHANGE, what)


def _access(user: User) -> str:
    names = sorted(group.name for group in user.groups.all())
    return ", ".join([*names, SUPERUSER] if user.is_superuser else names) or "none"


def _why(claims: dict[str, Any], granted: set[str]) -> str:
    if granted:
        return (
            f"NOTIFIER_OIDC_GROUPS gives you {', '.join(sorted(granted))}, but Notifier has no "
            "such group. Tell whoever runs Notifier."
        )
    return group_claim.why_no_access(claims)
