"""Picks the accounts that can carry a message, and the order in which to try them."""

from collections.abc import Container

from notifier import accounts, channels
from notifier.channels import push
from notifier.codes import Channel, Reason
from notifier.deliveries import Delivery
from notifier.people.contacts import Contact
from notifier.sending.work import Route
from notifier.validation.countries import country_of, is_premium

_ACCOUNTS_TROUBLE = (Reason.PROVIDER_ERROR, Reason.NO_ANSWER, Reason.DECLINED)


class Router:
    """Picks accounts for one batch, within which the accounts do not change."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._to_phones = channel in channels.TO_PHONES
        self._routes: dict[tuple[int, str, str, str, bool], Route] = {}

    def route(self, priority: int, contact: Contact) -> Route:
        key = (priority, push.issuer(contact.platform), contact.app, "", False)
        if self._to_phones:
            key = (priority, "", "", country_of(contact.value), is_premium(contact.value))
        if key not in self._routes:
            self._routes[key] = tuple(accounts.carrying(self._channel, *key))
        return self._routes[key]

    def why_none(self, contact: Contact) -> str:
        kind = " ".join(filter(None, [contact.app, contact.platform, self._channel.code]))
        where = ""
        if self._to_phones and is_premium(contact.value):
            where = " to a premium-rate or satellite number"
        elif self._to_phones:
            where = f" to the country {country_of(contact.value)}"
        return f"No account in the providers file carries this {kind} message{where}."


def for_retry(route: Route, previous: Delivery, refused_by: Container[str]) -> Route:
    """Order a retry's accounts.

    Those that refused the message go last, behind one that just failed it.
    """
    just_failed = previous.account if previous.reason in _ACCOUNTS_TROUBLE else 0
    if previous.reason == Reason.UNDELIVERED:
        return tuple(account for account in route if account.name not in refused_by) or route
    return tuple(sorted(route, key=lambda a: (a.name in refused_by, a.id == just_failed)))
