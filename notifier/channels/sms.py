"""Texts to a person's number."""

from notifier.channels.segments import count_segments
from notifier.channels.spec import ChannelSpec, Part, SizeLimit
from notifier.codes import Channel

MAX_CHARACTERS = 1600

SPEC = ChannelSpec(
    channel=Channel.SMS,
    parts=(Part("body", "SMS text", rows=4, max_length=10_000),),
    size_limit=SizeLimit(MAX_CHARACTERS, "characters", lambda content: len(content.body)),
    count_segments=lambda content: count_segments(content.body),
    address_field="phone",
    suppressible=True,
    stops_by_sender=True,
    indexes_message_ids=True,
    address_noun="phone number",
    plural_noun="texts",
    public_name="text message",
)
