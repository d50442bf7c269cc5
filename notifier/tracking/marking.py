"""Adds tracked links or an id to one person's message, so opens and clicks can be counted."""

import re
from functools import lru_cache
from urllib.parse import unquote

from turbohtml.rewrite import Element, rewrite

from notifier.channels.content import Content
from notifier.codes import Channel
from notifier.delivery_keys import public_id
from notifier.people import unsubscribe_links
from notifier.tracking import links

# Some mail clients cut a longer one.
LONGEST_LINK = 2000

_LINKS = ":is(a, area)[href]:not([data-untracked])"
# A browser reads a backslash as a slash. A redirect would escape it, and lead to another host.
_WEB_ADDRESS = re.compile(r"https?://[^\\]+", re.IGNORECASE)
_IGNORED_BY_BROWSERS = re.compile(r"[\t\r\n]")


def mark(content: Content, channel: Channel, notification: int, recipient: int) -> Content:
    if channel == Channel.PUSH:
        own_id = {"notificationId": public_id(notification, recipient)}
        return content._replace(data=content.data | own_id)
    if content.html:
        return content._replace(html=_with_tracked_links(content.html, notification, recipient))
    return content


def _with_tracked_links(html: str, notification: int, recipient: int) -> str:
    """Rewrite a mail's links.

    All other markup is copied as it is, since mail clients depend on its oddities.
    """

    unsubscribe = unsubscribe_links.prefix()

    def track(element: Element) -> None:
        if destination := _destination(element.get("href") or "", unsubscribe):
            link = links.sign(links.Link(notification, recipient, destination))
            if len(link) <= LONGEST_LINK:
                element.set_attribute("href", link)

    return rewrite(html, elements=[(_LINKS, track)])


@lru_cache(maxsize=1024)
def _destination(href: str, unsubscribe_prefix: str) -> str:
    """Return where a link leads, or "" if it must not be tracked."""
    address = _IGNORED_BY_BROWSERS.sub("", href).strip()
    # The unsubscribe link may be a parameter of the sender's own page.
    may_track = _WEB_ADDRESS.fullmatch(address) and unsubscribe_prefix not in unquote(address)
    return address if may_track else ""
