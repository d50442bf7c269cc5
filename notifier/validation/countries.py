"""The country that a phone number belongs to, and whether it is costly to reach."""

from functools import lru_cache

import phonenumbers

_COSTLY = (phonenumbers.PhoneNumberType.PREMIUM_RATE, phonenumbers.PhoneNumberType.SHARED_COST)


def country_of(number: str) -> str:
    """Return the country of an E.164 number, such as `IN`.

    Satellite and other worldwide numbers give `001`.
    """
    return _look_up(number)[0]


def is_premium(number: str) -> bool:
    """Return whether a number is premium-rate, shared-cost, or of no country, as a satellite's."""
    return _look_up(number)[1]


@lru_cache(maxsize=4096)
def _look_up(number: str) -> tuple[str, bool]:
    parsed = phonenumbers.parse(number)
    # Where countries share a calling code and none has this range, the main one is meant.
    shared = phonenumbers.region_code_for_country_code(parsed.country_code or 0)
    country = phonenumbers.region_code_for_number(parsed) or shared
    is_worldwide = country == phonenumbers.REGION_CODE_FOR_NON_GEO_ENTITY
    return country, is_worldwide or phonenumbers.number_type(parsed) in _COSTLY


def country_code(text: str) -> str:
    """Return a country's code in capitals, or raise ValueError."""
    known = {*phonenumbers.SUPPORTED_REGIONS, phonenumbers.REGION_CODE_FOR_NON_GEO_ENTITY}
    if text.upper() not in known:
        raise ValueError("Must be a country's code, such as IN or GB.")
    return text.upper()
