import random

import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from notifier.validation import values


def outcome(clean, text):
    try:
        return clean(text)
    except ValueError:
        return None


@settings(deadline=None, max_examples=300)
@given(
    st.text("aZ0._+-", min_size=1, max_size=6) | st.sampled_from(["Postmaster", "a" * 65]),
    st.text("aZ0.-_", min_size=1, max_size=6),
    st.sampled_from(["", ".com", ".Example.ORG", ".invalid", ".1"]),
)
def test_the_quick_check_of_a_mailbox_agrees_with_email_validator(name, host, ending):
    text = f"{name}@{host}{ending}"

    assert outcome(values.email, text) == outcome(values._any_email, text)


def test_the_quick_check_of_a_number_agrees_with_phonenumbers():
    digits, quick = random.Random(0), 0
    for country in phonenumbers.COUNTRY_CODE_TO_REGION_CODE:
        for length in range(4, 15):
            for first in "0123456789":
                text = f"+{country} {first}{digits.randrange(10**length):0{length}}"
                if answer := values._plain_phone(text):
                    quick += 1
                    assert answer == outcome(values._any_phone, text), text

    assert quick > 3000


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("+1 (202) 555-0143", "+12025550143"),
        ("+44 (0)7700 900123", "+447700900123"),
        ("\u202a+44\xa07700\u2011900123\u202c", "+447700900123"),
        ("＋１２０２５５５０１４３", "+12025550143"),
        ("+1 202 555 0143 ext. 7", None),
        ("+1 800 FLOWERS", None),
        ("+12025550143 / +12025550144", None),
        ("+1 555 0143", None),
    ],
)
def test_a_number_has_one_spelling_or_is_refused(text, number):
    assert outcome(values.phone, text) == number
