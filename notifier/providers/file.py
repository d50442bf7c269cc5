"""Reads the providers file."""

import re
import tomllib
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import phonenumbers
from django.core.exceptions import ImproperlyConfigured

from notifier.codes import Channel, Priority
from notifier.providers.base import BaseProvider
from notifier.providers.options import Options

KINDS = ("anymail", "apns", "fcm", "smtp", "twilio", "vonage")


@dataclass(frozen=True)
class AccountSettings:
    name: str
    kind: str
    provider: BaseProvider
    rate: float
    reserve: float
    priorities: frozenset[Priority]
    app: str
    receipts: bool
    # The only countries whose numbers it carries, such as IN. Empty for all.
    countries: frozenset[str] = frozenset()
    # Sentences for the operator, about what this account cannot do as it is set up.
    warnings: tuple[str, ...] = ()


def read(path: Path, public_url: str) -> list[AccountSettings]:
    try:
        sections = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ImproperlyConfigured(f"The providers file {path} cannot be read: {error}") from None
    accounts = []
    for name, values in sections.items():
        if not isinstance(values, dict) or not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", name):
            raise ImproperlyConfigured(
                f"Providers file: `{name}` must be a [section], named in letters, digits, - and _."
            )
        webhook_url = f"{public_url}/webhooks/{name}"
        accounts.append(
            _account(Options(name, values, folder=path.parent, webhook_url=webhook_url))
        )
    return accounts


def _account(options: Options) -> AccountSettings:
    kind = options.choice("kind", KINDS)
    wants_receipts = options.flag("receipts", True)
    if not wants_receipts:
        options.webhook_url = ""
    provider = import_module(f"notifier.providers.{kind}").Provider(options)
    priorities = options.choices("priorities", [priority.code for priority in Priority])
    account = AccountSettings(
        name=options.account,
        kind=kind,
        provider=provider,
        rate=options.number("rate"),
        reserve=options.number("reserve", 0.25, zero=True),
        priorities=frozenset(map(Priority.parse, priorities)),
        app=options.text("app", ""),
        receipts=wants_receipts and provider.has_receipts,
        countries=_countries(options) if provider.channel == Channel.SMS else frozenset(),
        warnings=tuple(options.warnings),
    )
    if account.reserve >= 1:
        options.refuse("reserve", "is a share, and must be below 1")
    options.refuse_unread()
    return account


def _countries(options: Options) -> frozenset[str]:
    countries = frozenset(word.upper() for word in options.words("countries", []))
    if not countries and options.words("countries", ["any"]) == []:
        options.refuse("countries", "is empty. Leave it out for an account that carries all")
    for unknown in sorted(countries - phonenumbers.SUPPORTED_REGIONS):
        options.refuse("countries", f"has {unknown}, which is not a country's code, as IN or GB is")
    return countries
