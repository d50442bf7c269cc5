"""Texts to a person's number."""

from django.utils.translation import gettext_lazy

from notifier.channels.segments import count_segments, with_plain_spaces
from notifier.channels.spec import ChannelSpec, Format, Part, Pool, SizeLimit, extra
from notifier.codes import AddressKind, Channel, Priority

MAX_CHARACTERS = 1600
_KINDS_WITH_OPTIONS = ("twilio", "vonage")


def _check_kind(name: str) -> None:
    if name not in _KINDS_WITH_OPTIONS and not name.startswith("custom_"):
        kinds = ", ".join(_KINDS_WITH_OPTIONS)
        raise ValueError(f"Must be {kinds}, or custom_… for an adapter of your own.")


SPEC = ChannelSpec(
    channel=Channel.SMS,
    parts=(
        Part("body", "SMS text", rows=4, max_length=10_000, finish=with_plain_spaces),
        extra(
            "options",
            "A provider's own fields: kind.name = value, one a line, such as vonage.content-id = 7",
            rows=2,
            format=Format.GROUPS,
            check_name=_check_kind,
        ),
    ),
    size_limit=SizeLimit(MAX_CHARACTERS, "characters", lambda content: len(content.body)),
    count_segments=lambda content: count_segments(content.body),
    wakes_people=True,
    address_kind=AddressKind.PHONE,
    # Bulk is not niced: its rate limit keeps it small, and a starved process would send in bursts.
    pools={
        Priority.CRITICAL: Pool(2),
        Priority.TRANSACTIONAL: Pool(2),
        Priority.BULK: Pool(3),
    },
    suppressible=True,
    stops_by_sender=True,
    indexes_message_ids=True,
    address_noun="phone number",
    plural_noun="texts",
    public_name=gettext_lazy("text message"),
)
