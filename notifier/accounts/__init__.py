"""The provider accounts: the providers file, with the changes that operators have made."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache

from django.db.models.functions import Now

from notifier import channels
from notifier.models import Account
from notifier.providers import file
from notifier.providers.file import AccountSettings
from notifier.providers.file import configured as configured
from notifier.sql import Statements
from notifier.validation.countries import country_of, is_premium

SQL = Statements(__file__)

# How soon a worker follows an operator's change.
REFRESH_SECONDS = 0.5

_adds_rows = ContextVar("adds_rows", default=True)


@dataclass(frozen=True, eq=False)
class LiveAccount:
    id: int
    name: str
    settings: AccountSettings
    rate: float
    disabled: bool
    fault: str
    # Some worker cannot reach Redis, and is drawing on the account's standby bucket.
    on_standby: bool = False


def current() -> list[LiveAccount]:
    return _current(time.monotonic() // REFRESH_SECONDS, _adds_rows.get())


@contextmanager
def read_only() -> Iterator[None]:
    """Add no row for an account that has none, since the providers file may be a draft."""
    token = _adds_rows.set(False)
    try:
        yield
    finally:
        _adds_rows.reset(token)


def named(name: str) -> LiveAccount | None:
    return next((account for account in current() if account.name == name), None)


def carrying(
    channel: int,
    priority: int,
    platform: str = "",
    app: str = "",
    country: str = "",
    is_premium: bool = False,
) -> list[LiveAccount]:
    """Return the accounts that can carry a message, in the order to try them."""
    able = [
        account
        for account in current()
        if account.settings.provider.channel == channel
        and account.settings.provider.platform == platform
        and priority in account.settings.priorities
        and (not country or not account.settings.countries or country in account.settings.countries)
        and (account.settings.premium or not is_premium)
    ]
    # A country's own accounts come before those that carry any.
    able.sort(key=lambda account: not account.settings.countries)
    own = [account for account in able if account.settings.app == app]
    return own or [account for account in able if not account.settings.app]


def carrying_to(channel: int, priority: int, address: str) -> list[LiveAccount]:
    """Return the accounts that can carry a message to this mailbox or number, if it is known."""
    if not address or channel not in channels.TO_PHONES:
        return carrying(channel, priority)
    return carrying(channel, priority, country=country_of(address), is_premium=is_premium(address))


def note_fault(account: LiveAccount, fault: str) -> bool:
    """Record why the provider refuses an account. Return True if it had no fault before."""
    return bool(
        Account.objects.filter(pk=account.id, fault="").update(fault=fault, fault_since=Now())
    )


def clear_fault(account: LiveAccount) -> None:
    Account.objects.filter(pk=account.id).update(fault="", fault_since=None)


def forget() -> None:
    """Make this process read the file and the table again."""
    file.read_once.cache_clear()
    _current.cache_clear()


@lru_cache(maxsize=1)
def _current(_period: float, adds_rows: bool) -> list[LiveAccount]:
    rows = {row[1]: row for row in SQL.rows("accounts")}
    new = [Account(name=each.name) for each in configured() if each.name not in rows]
    if new and adds_rows:
        Account.objects.bulk_create(new, ignore_conflicts=True)
        rows = {row[1]: row for row in SQL.rows("accounts")}
    live = []
    for place, account in enumerate(configured(), 1):
        # Accounts are told apart by their ids, and no row has a negative one.
        unsaved = (-place, account.name, None, False, "", False)
        pk, name, rate, disabled, fault, on_standby = rows.get(account.name, unsaved)
        live.append(
            LiveAccount(pk, name, account, rate or account.rate, disabled, fault, on_standby)
        )
    return live
