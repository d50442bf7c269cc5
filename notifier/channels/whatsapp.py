"""WhatsApp messages to a person's number. Each fills in a template that Meta has approved."""

import re

from django.utils.translation import gettext_lazy

from notifier.channels.content import Content
from notifier.channels.spec import ChannelSpec, Format, Part, Pool, SizeLimit, one_line
from notifier.codes import AddressKind, Channel, Priority

MAX_CHARACTERS = 1024


def _name(rendered: str) -> str:
    if not re.fullmatch(r"\w+", name := rendered.strip(), re.ASCII):
        raise ValueError("must be its name at Meta, such as login_code, or Twilio's content SID")
    return name


def _language(rendered: str) -> str:
    return rendered.strip().replace("-", "_")


def _value(rendered: str) -> str:
    # Meta refuses a line break, a tab, or more than four spaces in a row.
    return " ".join(one_line(rendered).split())


def _values(rendered: list[str]) -> tuple[str, ...]:
    # Meta would refuse the message, and Twilio would send the template's example instead.
    if "" in (values := tuple(map(_value, rendered))):
        raise ValueError(f"must each have a value, and number {values.index('') + 1} is empty")
    return values


def _characters(content: Content) -> int:
    return sum(map(len, content.parameters))


SPEC = ChannelSpec(
    channel=Channel.WHATSAPP,
    parts=(
        Part("template", "WhatsApp template's name, or Twilio's content SID", 1, 512, finish=_name),
        Part(
            "language",
            "Its language at Meta, such as en_US, if that is not this language's code",
            rows=1,
            max_length=200,
            required=False,
            defaults_to_locale=True,
            finish=_language,
        ),
        Part(
            "parameters",
            "Its variables in order, one a line",
            rows=3,
            max_length=2000,
            format=Format.LIST,
            required=False,
            finish=_values,
        ),
        Part(
            "button",
            "The code that its button copies, or the end of the link that it opens",
            rows=1,
            max_length=2000,
            required=False,
            finish=_value,
        ),
    ),
    size_limit=SizeLimit(MAX_CHARACTERS, "characters in its parameters", _characters),
    wakes_people=True,
    needs_opt_in=True,
    address_kind=AddressKind.PHONE,
    pools=dict.fromkeys(Priority, Pool(2)),
    suppressible=True,
    stops_by_sender=True,
    indexes_message_ids=True,
    address_noun="WhatsApp number",
    plural_noun="WhatsApp messages",
    public_name=gettext_lazy("WhatsApp"),
)
