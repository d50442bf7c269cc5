"""Checks at intake that a request's data can fill its type's templates."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from notifier.codes import Channel
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType
from notifier.templating import template_versions
from notifier.templating.engine.faults import Broken, Runaway, TemplateFault
from notifier.templating.rendering import EXAMPLE_USER, RESERVED_VARIABLES, CompiledTemplate

MAX_DATA_BYTES = 65_536


class Person(NamedTuple):
    id: int
    locale: str
    attributes: str
    # For limits: the kind and value of their mailbox and number, and whether each is verified.
    addresses: list[tuple[int, str, bool]] | None = None


def check(
    type: NotificationType,
    channel: Channel,
    data: dict[str, Any],
    person: Person | None,
    *,
    locale: str,
    channel_field: str,
) -> None:
    """Refuse `data` that cannot fill the template.

    A missing attribute only fails the delivery later.

    `channel_field` is the field of the request that chose the channel.
    """
    for name in RESERVED_VARIABLES & data.keys():
        raise Invalid(f"data.{name}", "Templates reserve this name.")
    check_size(data)
    template = pick(type.template_version_id, channel, person, locale, channel_field)
    if fault := find_fault(template, data, person):
        is_of_data = _root(fault) in template.variables
        raise refusal(fault, f"data.{fault.variable}" if is_of_data else "data")


def check_size(data: dict[str, Any]) -> None:
    if len(json.dumps(data, ensure_ascii=False).encode()) > MAX_DATA_BYTES:
        raise Invalid("data", f"May take {MAX_DATA_BYTES:,} bytes.")


def pick(
    template_version: int | None,
    channel: Channel,
    person: Person | None,
    locale: str,
    channel_field: str,
) -> CompiledTemplate:
    template = template_versions.pick(
        template_version, channel, locale or (person.locale if person else "")
    )
    if template is None:
        raise Refusal(
            "no_template", f"This type has no {channel.code} template.", field=channel_field
        )
    return template


def find_fault(
    template: CompiledTemplate,
    data: dict[str, Any],
    person: Person | None,
    render: Callable[..., object] = CompiledTemplate.render,
) -> TemplateFault | None:
    """Return the fault that keeps the template from rendering, if the data is to blame."""
    # Intake does not load their own fields, and a missing one would hide every fault after it.
    user = {name: EXAMPLE_USER[name] for name in template.user_fields}
    user |= json.loads(person.attributes) if person else {}
    ours = {"user": user, "is_resend": False, "unsubscribe_url": "?"}
    try:
        render(template, data | ours, derive_text=False)
    except Broken:
        # No fault of the caller's. It fails this channel's delivery, and the others still go.
        return None
    except TemplateFault as fault:
        if _lacks_data(fault) or isinstance(fault, Runaway) or "user" not in template.names:
            return fault
        if fault.value is not None and _holds(data, fault.value) and not _holds(user, fault.value):
            return fault
    return None


def _holds(holder: Any, value: object) -> bool:
    inner = holder.values() if isinstance(holder, dict) else holder
    is_nested = isinstance(holder, dict | list)
    return holder == value or (is_nested and any(_holds(item, value) for item in inner))


def refusal(fault: TemplateFault, missing_field: str) -> Refusal:
    if _lacks_data(fault):
        return Refusal("missing_variable", str(fault), field=missing_field)
    return Refusal("template_error", str(fault), field="data")


def _lacks_data(fault: TemplateFault) -> bool:
    return _root(fault) not in ("", "user")


def _root(fault: TemplateFault) -> str:
    return fault.variable.replace("[", ".").partition(".")[0]
