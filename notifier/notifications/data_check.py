"""Checks at intake that a request's data can fill its type's wording."""

import json
from typing import Any, NamedTuple

from notifier.codes import Channel
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType
from notifier.wording import wordings
from notifier.wording.engine.faults import Broken, Runaway
from notifier.wording.rendering import EXAMPLE_USER, RESERVED_VARIABLES, TemplateFault

MAX_DATA_BYTES = 65_536


class Person(NamedTuple):
    id: int
    locale: str
    attributes: str


def check(
    type: NotificationType,
    channel: Channel,
    data: dict[str, Any],
    person: Person | None,
    *,
    locale: str,
    culprit: str,
) -> None:
    """Refuses faults of `data`. A missing attribute is the person's, and fails their delivery.

    `culprit` is the field of the request that chose the channel.
    """
    for name in RESERVED_VARIABLES & data.keys():
        raise Invalid(f"data.{name}", "Templates reserve this name.")
    if len(json.dumps(data, ensure_ascii=False).encode()) > MAX_DATA_BYTES:
        raise Invalid("data", f"May take {MAX_DATA_BYTES:,} bytes.")
    template = wordings.pick(type.wording_id, channel, locale or (person.locale if person else ""))
    if template is None:
        raise Refusal("no_template", f"This type has no {channel.code} template.", field=culprit)
    # Intake does not load their own fields, and a missing one would hide every fault after it.
    user = {name: EXAMPLE_USER[name] for name in template.user_fields}
    user |= json.loads(person.attributes) if person else {}
    ours = {"user": user, "is_resend": False, "unsubscribe_url": "?"}
    try:
        template.render(data | ours)
    except Broken:
        # No fault of the caller's. It fails this channel's delivery, and the others still go.
        return
    except TemplateFault as fault:
        root = fault.variable.replace("[", ".").partition(".")[0]
        if root and root != "user":
            field = f"data.{fault.variable}" if root in template.variables else "data"
            raise Refusal("missing_variable", str(fault), field=field) from None
        if isinstance(fault, Runaway) or "user" not in template.names:
            raise Refusal("template_error", str(fault), field="data") from None
