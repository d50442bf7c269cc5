"""Decides which Web Push endpoints may be called.

An endpoint comes from a browser, so anyone can choose it. It is matched against a narrow grammar
and not parsed, which leaves nothing that the HTTP client could read as another host.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

# The browsers' push services, each with the browser that staff know it by.
PUSH_SERVICES = {
    "fcm.googleapis.com": "Chrome-based browser",
    "android.googleapis.com": "Chrome-based browser",
    "jmt17.google.com": "Chrome-based browser",
    "updates.push.services.mozilla.com": "Firefox",
    "*.notify.windows.com": "Edge",
    "*.push.apple.com": "Safari",
}

_LABEL = r"[a-z0-9-]{1,63}"
_HOST = rf"{_LABEL}(?:\.{_LABEL})*(?::[0-9]{{1,5}})?"
_ENDPOINT = re.compile(rf"https://({_HOST})(/[A-Za-z0-9._~%!$&'()*+,;=:/?-]*)")
# A wildcard needs two labels after it, or it would allow a whole top-level domain.
_ALLOWED_HOST = re.compile(rf"(?:\*\.{_LABEL}\.)?{_HOST}")


class Endpoint(NamedTuple):
    # With its port, if it has one.
    host: str
    # With its query.
    path: str


class AllowedHosts:
    """Hosts as URLs write them. A leading `*` stands for one label, as in a certificate."""

    def __init__(self, hosts: Iterable[str]) -> None:
        self._hosts = frozenset(host.lower() for host in hosts)
        if not self._hosts:
            raise ValueError("is empty. Leave it out to allow the browsers' push services")
        for host in sorted(self._hosts):
            if not _ALLOWED_HOST.fullmatch(host):
                raise ValueError(
                    f"has {host}, which is not a host such as push.example.com, "
                    "push.example.com:8443 or *.example.com"
                )

    def check(self, url: str) -> Endpoint:
        """Return an endpoint that may be called, or raise ValueError with the reason."""
        if not (match := _ENDPOINT.fullmatch(url)):
            raise ValueError("The endpoint must be an https URL, just as the browser gave it.")
        host, path = match.groups()
        if host not in self._hosts and _wildcard(host) not in self._hosts:
            raise ValueError(f"The endpoint's host, {host}, is not an allowed push service.")
        return Endpoint(host, path)


def browser_at(host: str) -> str | None:
    """Name the browser whose push service this is, if it is a known one."""
    return PUSH_SERVICES.get(host) or PUSH_SERVICES.get(_wildcard(host))


def _wildcard(host: str) -> str:
    return f"*.{host.partition('.')[2]}"
