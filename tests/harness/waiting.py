import time


def wait_until(condition, *, timeout=180, interval=0.05):
    """Returns the condition's first true value. The timeout only ends a test that has failed."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {timeout} s; last saw {value!r}"
        time.sleep(interval)
    return value
