"""Chooses the language in which a person's choices are shown."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import to_language
from django.utils.translation.trans_real import parse_accept_lang_header

from notifier.templating import locales
from notifier.validation import values

CATALOGUES = Path(__file__).parents[1] / "locale"


def wanted_locales(request: HttpRequest, own: str) -> list[str]:
    """Return the wanted locales: the person's own if they have one, and then their browser's."""
    tags = [own] if own else []
    for tag, _ in parse_accept_lang_header(request.headers.get("Accept-Language", "")):
        with suppress(ValueError):
            tags.append(values.locale(tag))
    return tags


def page_locale(tags: list[str]) -> str:
    found = (locales.nearest(tag, _translated()) for tag in tags)
    return next(filter(None, found), locales.DEFAULT_LOCALE)


@cache
def _translated() -> tuple[str, ...]:
    # Django itself speaks a hundred languages, but has none of this page's text in them.
    folders = [CATALOGUES, *map(Path, settings.LOCALE_PATHS)]
    files = (file for folder in folders for file in folder.glob("*/LC_MESSAGES/django.mo"))
    return locales.DEFAULT_LOCALE, *(values.locale(to_language(file.parts[-3])) for file in files)
