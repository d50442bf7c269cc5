"""Mail to a person's mailbox."""

from notifier.channels.content import Content
from notifier.channels.spec import ChannelSpec, Format, Part, SizeLimit
from notifier.codes import Channel

MAX_CHARACTERS = 1_000_000


def _characters(content: Content) -> int:
    return len(content.subject) + len(content.text) + len(content.html)


SPEC = ChannelSpec(
    channel=Channel.EMAIL,
    parts=(
        Part("subject", "Email subject", rows=1, max_length=2000, format=Format.LINE),
        Part("text", "Email text", rows=6, max_length=200_000),
        Part(
            "html",
            "Email HTML (optional)",
            rows=6,
            max_length=500_000,
            format=Format.HTML,
            required=False,
            may_be_blank=True,
        ),
    ),
    size_limit=SizeLimit(MAX_CHARACTERS, "characters", _characters),
    address_field="email",
    suppressible=True,
    has_unsubscribe_header=True,
    indexes_message_ids=True,
    may_bounce=True,
    address_noun="email address",
    plural_noun="emails",
    public_name="email",
)
