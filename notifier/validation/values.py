"""Checks the values that people type, and gives each one spelling. Raises ValueError."""

import re
import unicodedata
from functools import cache, lru_cache
from zoneinfo import available_timezones

import phonenumbers
from django.conf import settings
from email_validator import EmailNotValidError, validate_email
from email_validator.rfc_constants import CASE_INSENSITIVE_MAILBOX_NAMES

from notifier.channels.push import FCM_WEB, WEB_PUSH

MAX_ID_LENGTH = 200
MAX_TOKEN_LENGTH = 1024
APNS_TOKEN_LENGTH = 64
TOKEN_PLATFORMS = ("fcm", "apns", FCM_WEB)
PLATFORMS = (*TOKEN_PLATFORMS, WEB_PUSH)

_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_TOKEN = re.compile(r"[!-~]+")
_HEX = re.compile(r"[0-9a-fA-F]+")
_LOCALE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}")
_LOCALE_EXTRAS = re.compile(r"(\.[a-z0-9-]+)?(@.+)?$|-[a-z](-[a-z0-9]{1,8})+$")
_PLAIN_MAILBOX = re.compile(r"([\w+-]+(?:\.[\w+-]+)*)@([\w.-]{1,180})", re.ASCII)
_PLAIN_NUMBER = re.compile(r"\+[1-9][0-9 ().-]{4,28}[0-9]")
_LETTERS_OR_SECOND_NUMBER = re.compile(r"[^\W\d_]|[,;#~]|\d.*\+")
_OLD_MEXICAN_MOBILE = re.compile(r"\+521([2-9][0-9]{9})")
# What stands in for Unicode's invisible characters, spaces and dashes, by their category.
_PLAIN = {"Cf": "", "Zs": " ", "Pd": "-"}
_NOT_DIGIT = re.compile(r"[^0-9]")
_SCIENTIFIC = re.compile(r"\+?\d([.,]\d+)?E\+?\d+", re.IGNORECASE)


def identifier(value: object) -> str:
    """Check one of the caller's own ids. A whole number means its digits."""
    if isinstance(value, int) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str):
        raise ValueError("Must be a string or a whole number.")
    if not value.strip():
        raise ValueError("Must not be blank.")
    if len(value) > MAX_ID_LENGTH:
        raise ValueError(f"Must be at most {MAX_ID_LENGTH} characters long.")
    if not value.isprintable() and _CONTROL.search(value):
        raise ValueError("Must not contain control characters.")
    return value


def email(text: str) -> str:
    # email-validator would add a fifth to an import, mostly for domains, of which a file has few.
    plain = _PLAIN_MAILBOX.fullmatch(text)
    if plain and len(plain[1]) <= 64 and plain[1].lower() not in CASE_INSENSITIVE_MAILBOX_NAMES:
        return f"{plain[1]}@{_domain(plain[2])}"
    return _any_email(text)


@lru_cache(maxsize=50_000)
def _domain(text: str) -> str:
    return _any_email(f"a@{text}").removeprefix("a@")


def _any_email(text: str) -> str:
    try:
        checked = validate_email(
            text.strip(), check_deliverability=False, allow_smtputf8=False, test_environment=True
        )
    except EmailNotValidError as error:
        raise ValueError(str(error)) from None
    return str(checked.ascii_email)


def phone(text: str) -> str:
    """Return a phone number in E.164 form."""
    return _plain_phone(text) or _any_phone(text)


def _plain_phone(text: str) -> str | None:
    """Return a number that phonenumbers would not rewrite, or else None.

    It takes 2 µs, using its tables.
    """
    if not _PLAIN_NUMBER.fullmatch(text):
        return None
    digits = _NOT_DIGIT.sub("", text)
    for width in (1, 2, 3):
        if plan := _numbering_plan(digits[:width]):
            lengths, national_prefix = plan
            national = digits[width:]
            if len(national) in lengths and not national_prefix.match(national):
                return f"+{digits}"
    return None


@cache
def _numbering_plan(country: str) -> tuple[frozenset[int], re.Pattern[str]] | None:
    code = int(country)
    region = phonenumbers.region_code_for_country_code(code)
    metadata = phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(code, region)
    if metadata is None or metadata.general_desc is None:
        return None
    numbers = metadata.general_desc
    lengths = frozenset(numbers.possible_length) - frozenset(numbers.possible_length_local_only)
    return lengths, re.compile(f"0|{metadata.national_prefix_for_parsing or 0}")


def current_number(number: str) -> str:
    """Drop the 1 after +52.

    Mexican mobiles lost it in 2019, but people and carriers still give it.
    """
    return f"+52{old[1]}" if (old := _OLD_MEXICAN_MOBILE.fullmatch(number)) else number


def _any_phone(text: str) -> str:
    # Copied text brings direction marks with it, and spaces that phonenumbers does not know.
    text = "".join(_PLAIN.get(unicodedata.category(letter), letter) for letter in text).strip()
    if _SCIENTIFIC.fullmatch(text):
        raise ValueError("A spreadsheet has rounded this number. Format the column as text.")
    if _LETTERS_OR_SECOND_NUMBER.search(text.removeprefix("tel:")):
        # phonenumbers would dial the letters, or drop an extension, and text someone else.
        raise ValueError("Must be one number in digits, with no extension.")
    try:
        number = phonenumbers.parse(text, settings.NOTIFIER_PHONE_REGION or None)
    except phonenumbers.NumberParseException:
        raise ValueError("Write the number with its country code, as in +12025550143.") from None
    if number.country_code == 52:
        number.national_number = int(current_number(f"+52{number.national_number}")[3:])
    if (
        phonenumbers.is_possible_number_with_reason(number)
        != phonenumbers.ValidationResult.IS_POSSIBLE
    ):
        raise ValueError("This number has too many or too few digits for its country.")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def push_token(text: str) -> str:
    text = text.strip()
    if len(text) > MAX_TOKEN_LENGTH or not _TOKEN.fullmatch(text):
        raise ValueError(f"Must be 1 to {MAX_TOKEN_LENGTH} ASCII characters, with no spaces.")
    return text


def is_apns_token(token: str, platform: str | None) -> bool:
    """Return whether a token is Apple's hexadecimal, in which letter case means nothing."""
    likely = platform == "apns" if platform else len(token) >= APNS_TOKEN_LENGTH
    return likely and bool(_HEX.fullmatch(token))


def device_token(token: str, platform: str | None) -> str:
    return token.lower() if is_apns_token(token, platform) else token


@lru_cache(maxsize=1024)
def locale(text: str) -> str:
    """Return a language tag in its usual case: `pt_br` becomes `pt-BR`.

    What phones add is dropped: an encoding, Unicode's extensions, and Apple's keywords.
    """
    tag, _, after_hash = text.strip().replace("_", "-").lower().partition("#")
    tag = _LOCALE_EXTRAS.sub("", tag.rstrip("-") if after_hash else tag)
    # Android puts the script last: `zh_CN_#Hans`.
    if script := re.match(r"[a-z]{4}\b", after_hash):
        tag = re.sub(r"^[a-z]+", rf"\g<0>-{script[0]}", tag)
    if not _LOCALE.fullmatch(tag):
        raise ValueError("Must be a language tag, such as en or pt-BR.")
    language, *rest = tag.split("-")
    cased = {2: str.upper, 4: str.title}
    return "-".join([language, *(cased.get(len(part), str)(part) for part in rest)])


def label(text: str) -> str:
    """Return a short name for people to read, on one line."""
    if not text.strip():
        raise ValueError("Must not be blank.")
    return " ".join(text.split())


def time_zone(text: str) -> str:
    try:
        return _zones()[text.strip().lower()]
    except KeyError:
        raise ValueError("Must be an IANA time zone, such as Asia/Kolkata.") from None


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
