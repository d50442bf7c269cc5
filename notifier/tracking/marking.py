"""Adds tracked links or an id to one person's message, so opens and clicks can be counted."""

import re
from dataclasses import replace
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
        return replace(content, data=content.data | own_id)
    if content.html:
        return replace(content, html=_with_tracked_links(content.html, notification, recipient))
    return content


def _with_tracked_links(html: str, notification: int, recipient: int) -> str:
    """Rewrite a mail's links.

    All other markup is copied as it is, since mail clients depend on its oddities.
    """

    def track(element: Element) -> None:
        destination = _IGNORED_BY_BROWSERS.sub("", element.get("href") or "").strip()
        if _may_track(destination):
            link = links.sign(links.Link(notification, recipient, destination))
            if len(link) <= LONGEST_LINK:
                element.set_attribute("href", link)

    return rewrite(html, elements=[(_LINKS, track)])


def _may_track(destination: str) -> bool:
    # The unsubscribe link may be a parameter of the sender's own page.
    unsubscribes = unsubscribe_links.prefix() in unquote(destination)
    return bool(_WEB_ADDRESS.fullmatch(destination)) and not unsubscribes
