import pytest
from rest_framework.exceptions import ValidationError

from notifier.validation import fields


@pytest.mark.parametrize(
    "given", ["T09:00:00Z", "T14:30:00+05:30", "T14:30+0530", " 09:00:00+00", "T01:00:00.0-08"]
)
def test_an_offset_may_be_written_in_each_usual_way(given):
    read = fields.Moment().run_validation(f"2027-03-14{given}")

    assert fields.moment(read) == "2027-03-14T09:00:00Z"


@pytest.mark.parametrize("offset", ["", "+5", "+530", "+05:", "+2500"])
def test_a_time_without_a_clear_offset_is_refused(offset):
    with pytest.raises(ValidationError):
        fields.Moment().run_validation(f"2027-03-14T09:00:00{offset}")
