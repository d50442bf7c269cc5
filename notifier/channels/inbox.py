"""Items in a person's in-app inbox."""

import re
from dataclasses import replace
from itertools import chain

from django.utils.translation import gettext_lazy

from notifier.channels import push
from notifier.channels.content import Content
from notifier.channels.spec import ChannelSpec, Part, SizeLimit, extra, one_line
from notifier.codes import Channel

MAX_CHARACTERS = 20_000

_RUNS_SCRIPT = re.compile(r"(javascript|vbscript|data):", re.IGNORECASE)


def _characters(content: Content) -> int:
    texts = (content.title, content.body, content.url, content.image)
    return sum(map(len, chain(texts, *content.data.items())))


def _link(rendered: str) -> str:
    """Refuse a link that could run a script, since apps put it straight into a page."""
    if script := _RUNS_SCRIPT.match(link := one_line(rendered)):
        raise ValueError(f"must not start with {script[0].lower()} since that can run a script")
    return link


_OF_PUSH = {part.name: part for part in push.SPEC.parts}

SPEC = ChannelSpec(
    channel=Channel.INBOX,
    parts=(
        Part("title", "Inbox title", rows=1, max_length=10_000, may_be_blank=True),
        Part("body", "Inbox body", rows=4, max_length=20_000),
        replace(_OF_PUSH["data"], check_name=lambda name: None),
        replace(_OF_PUSH["image"], finish=_link),
        extra("url", "Link that the item opens", finish=_link),
    ),
    size_limit=SizeLimit(MAX_CHARACTERS, "characters", _characters),
    is_stored=True,
    address_noun="inbox",
    plural_noun="inbox items",
    public_name=gettext_lazy("app inbox"),
)
