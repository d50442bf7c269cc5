"""The country that a phone number belongs to."""

from functools import lru_cache

import phonenumbers


@lru_cache(maxsize=4096)
def country_of(number: str) -> str:
    """Return the country of an E.164 number, such as `IN`.

    Satellite and other worldwide numbers give `001`.
    """
    parsed = phonenumbers.parse(number)
    # Where countries share a calling code and none has this range, the main one is meant.
    shared = phonenumbers.region_code_for_country_code(parsed.country_code or 0)
    return phonenumbers.region_code_for_number(parsed) or shared
