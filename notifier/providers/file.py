"""Reads the providers file."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from inspect import isabstract
from pathlib import Path
from pkgutil import resolve_name

import phonenumbers
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from notifier import channels
from notifier.codes import Priority
from notifier.providers.base import BaseProvider
from notifier.providers.options import Options

KINDS = ("anymail", "apns", "fcm", "smtp", "twilio", "vonage", "webpush", "whatsapp")
WORLDWIDE = phonenumbers.REGION_CODE_FOR_NON_GEO_ENTITY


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
    # Whether it carries premium-rate and satellite numbers, which fraud aims at.
    premium: bool = False
    # Of a message, or of a segment where providers charge by those.
    price: float = 0
    # Sentences for the operator, about what this account cannot do as it is set up.
    warnings: tuple[str, ...] = ()


def configured() -> list[AccountSettings]:
    if not settings.NOTIFIER_PROVIDERS:
        return []
    return read_once(settings.NOTIFIER_PROVIDERS, settings.NOTIFIER_PUBLIC_URL)


@cache
def read_once(path: str, public_url: str) -> list[AccountSettings]:
    return read(Path(path), public_url)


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
    kind = options.text("kind")
    wants_receipts = options.flag("receipts", True)
    if not wants_receipts:
        options.webhook_url = ""
    provider = _adapter(kind, options)(options)
    if getattr(provider, "channel", None) not in channels.WITH_PROVIDER:
        options.refuse("kind", "names an adapter whose `channel` is not one with providers")
    to_phones = provider.channel in channels.TO_PHONES
    countries = _countries(options) if to_phones else frozenset()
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
        countries=countries,
        premium=to_phones and options.flag("premium", WORLDWIDE in countries),
        price=options.number("price", 0, zero=True),
        warnings=tuple(options.warnings),
    )
    if account.reserve >= 1:
        options.refuse("reserve", "is a share, and must be below 1")
    options.refuse_unread()
    return account


def _adapter(kind: str, options: Options) -> type[BaseProvider]:
    if kind == "twilio" and options.choice("channel", ("sms", "whatsapp"), "sms") == "whatsapp":
        kind = "notifier.providers.twilio_whatsapp:Provider"
    elif kind in KINDS:
        kind = f"notifier.providers.{kind}:Provider"
    elif ":" not in kind:
        options.refuse("kind", f"must be one of {', '.join(KINDS)}, or package.module:Class")
    try:
        adapter = resolve_name(kind)
    except (ImportError, AttributeError, ValueError) as error:
        options.refuse("kind", f"names {kind}, which cannot be loaded: {error}")
    if not (isinstance(adapter, type) and issubclass(adapter, BaseProvider)) or isabstract(adapter):
        options.refuse("kind", f"names {kind}, which is no BaseProvider with `__init__` and `send`")
    return adapter


def _countries(options: Options) -> frozenset[str]:
    countries = frozenset(word.upper() for word in options.words("countries", []))
    if not countries and options.words("countries", ["any"]) == []:
        options.refuse("countries", "is empty. Leave it out for an account that carries all")
    for unknown in sorted(countries - phonenumbers.SUPPORTED_REGIONS - {WORLDWIDE}):
        options.refuse("countries", f"has {unknown}, which is not a country's code, as IN or GB is")
    return countries
