"""Reads a person's groups from the identity provider's claims."""

from collections.abc import Iterable
from typing import Any

from notifier.sign_on import options

# Many providers let people type any address into these, and flag the ones that they have proved.
_NEED_VERIFYING = ("email", "phone_number")
_MOST_QUOTED = 20


def read(claims: dict[str, Any]) -> list[str] | None:
    """Return the claim's values, or None if it is missing or cannot be trusted."""
    value = _lookup(claims)
    if value is None or _is_unverified(claims):
        return None
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is str]


def why_no_access(claims: dict[str, Any]) -> str:
    """Explain why these claims give no group, with what the provider did send."""
    name, value = options.current().groups_claim, _lookup(claims)
    if value is None and ("_claim_names" in claims or "hasgroups" in claims):
        return (
            f"You are in so many groups that the identity provider left the “{name}” claim out. "
            "Ask whoever manages it to send Notifier only its own groups, or app roles."
        )
    if value is None:
        return (
            f"The identity provider sent no “{name}” claim, only {_quote(sorted(claims))}. "
            "Ask whoever manages it to check that you are in a group, and that it sends that claim."
        )
    if _is_unverified(claims):
        return f"The identity provider does not say that your “{name}” is verified."
    if isinstance(value, dict):
        paths = _quote(f"{name}.{key}" for key in value)
        return f"The “{name}” claim is an object. NOTIFIER_OIDC_GROUPS_CLAIM can name {paths}."
    return (
        f"Your “{name}” claim holds {_quote(read(claims) or [])}, and NOTIFIER_OIDC_GROUPS lists "
        "none of its values. Ask to be added to a group that it lists, or to have yours listed."
    )


def _lookup(claims: dict[str, Any]) -> Any:
    name = options.current().groups_claim
    value: Any = claims
    # A claim's own name may hold dots, as a URL does.
    for step in [name] if name in claims else name.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _is_unverified(claims: dict[str, Any]) -> bool:
    name = options.current().groups_claim
    return name in _NEED_VERIFYING and claims.get(f"{name}_verified") not in (True, "true")


def _quote(values: Iterable[str]) -> str:
    quoted = [f"“{value[:100]}”" for value in values]
    more = f" and {len(quoted) - _MOST_QUOTED} more" if len(quoted) > _MOST_QUOTED else ""
    return ", ".join(quoted[:_MOST_QUOTED]) + more or "nothing"
