import pytest

from tests.drills import clock


@pytest.mark.skipif(not clock.LIBRARY, reason="Needs libfaketime")
def test_sending_goes_on_when_the_clock_steps_back(tmp_path):
    assert max(clock.run(tmp_path)) < clock.STEP_SECONDS / 2
