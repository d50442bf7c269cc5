"""A rendered message, on any channel."""

from typing import Any, NamedTuple


class Content(NamedTuple):
    """A rendered message.

    Each channel fills the fields of its own parts; an SMS has only a `body`.
    """

    title: str = ""
    body: str = ""
    data: dict[str, str] = {}
    subject: str = ""
    text: str = ""
    html: str = ""

    # Push. An inbox item has the first two as well.
    image: str = ""
    url: str = ""
    # None leaves it to the type: the default sound, unless it is bulk. Empty means no sound.
    sound: str | None = None
    badge: int | None = None
    collapse_key: str = ""
    silent: bool = False
    # Merged into FCM's `message`, and into Apple's payload.
    fcm: dict[str, Any] | None = None
    apns: dict[str, Any] | None = None

    # Email. Each is one mailbox, with or without a name. Empty leaves the account's sender.
    sender: str = ""
    reply_to: str = ""

    # SMS: extra fields, by the kind of provider that takes them.
    options: dict[str, dict[str, str]] | None = None

    # WhatsApp: a template that is kept at the provider, and the values to put into it.
    template: str = ""
    language: str = ""
    parameters: tuple[str, ...] = ()
    button: str = ""
