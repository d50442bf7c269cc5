"""Mail to a person's mailbox."""

import re
from functools import lru_cache

from django.utils.translation import gettext_lazy
from email_validator import EmailNotValidError, validate_email

from notifier.channels.content import Content
from notifier.channels.spec import ChannelSpec, Format, Part, Pool, SizeLimit, extra, one_line
from notifier.codes import AddressKind, Channel, Priority

MAX_CHARACTERS = 1_000_000
_LONGEST_MAILBOX = 500


def _characters(content: Content) -> int:
    return len(content.subject) + len(content.text) + len(content.html)


def _mailbox(rendered: str) -> str:
    """Normalize one address, quoting its name so that a value in the name adds no other address."""
    if not (text := one_line(rendered[:_LONGEST_MAILBOX])):
        return ""
    name, _, address = text[:-1].rpartition("<") if text.endswith(">") else ("", "", text)
    name = name.strip()
    if quoted := re.fullmatch(r'"(.*)"', name):
        name = re.sub(r"\\(.)", r"\1", quoted[1])
    if len(rendered) > _LONGEST_MAILBOX or not (address := _ascii_address(address.strip())):
        raise ValueError("must be one address, as in Shop <help@example.com>")
    if re.search(r'[][()<>@,:;."\\]', name):
        name = '"{}"'.format(re.sub(r'(["\\])', r"\\\1", name))
    return f"{name} <{address}>" if name else address


@lru_cache(maxsize=256)
def _ascii_address(text: str) -> str:
    try:
        checked = validate_email(
            text, check_deliverability=False, allow_smtputf8=False, test_environment=True
        )
    except EmailNotValidError:
        return ""
    return str(checked.ascii_email)


SPEC = ChannelSpec(
    channel=Channel.EMAIL,
    parts=(
        Part("subject", "Email subject", rows=1, max_length=2000, finish=one_line),
        Part(
            "markdown",
            "Email body, in Markdown: # Heading, **bold**, ![image](https://…), [link](https://…). "
            "A link alone in its paragraph is a button",
            rows=10,
            max_length=100_000,
            format=Format.MARKDOWN,
            required=False,
            may_be_blank=True,
            excludes="html",
            field="html",
        ),
        Part(
            "text",
            "Email text (derived from the Markdown or the HTML if empty)",
            rows=6,
            max_length=200_000,
            unless=("html", "markdown"),
            is_folded=True,
        ),
        Part(
            "html",
            "Email HTML, in place of Markdown",
            rows=6,
            max_length=500_000,
            format=Format.HTML,
            required=False,
            may_be_blank=True,
            is_folded=True,
        ),
        extra(
            "layout",
            "Layout around the body. Markdown gets “default” if this is empty",
            100,
            format=Format.LAYOUT,
            needs=("html", "markdown"),
        ),
        extra("from", "From, in place of the account's sender", field="sender", finish=_mailbox),
        extra("replyTo", "Replies go to", field="reply_to", finish=_mailbox),
    ),
    size_limit=SizeLimit(MAX_CHARACTERS, "characters", _characters),
    address_kind=AddressKind.EMAIL,
    pools={
        Priority.CRITICAL: Pool(2),
        Priority.TRANSACTIONAL: Pool(2),
        Priority.BULK: Pool(3, niceness=10),
    },
    suppressible=True,
    has_unsubscribe_header=True,
    indexes_message_ids=True,
    may_bounce=True,
    address_noun="email address",
    plural_noun="emails",
    public_name=gettext_lazy("email"),
)
