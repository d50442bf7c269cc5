"""The whole product: `notifier up`, with real workers, reached over HTTP."""

import pytest

from tests.harness.stack import Stack


@pytest.fixture(scope="package")
def shared_stack(migrated_folder):
    """Stopped with this package, since even an idle stack takes the processor from others."""
    with Stack(migrated_folder()) as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    """Shared by all tests, so each makes its own users and leaves no work running."""
    shared_stack.wait_ready()
    shared_stack.sandbox.reset()
    if breakers := shared_stack.redis.keys("ratelimit:*"):
        shared_stack.redis.delete(*breakers)
    return shared_stack


@pytest.fixture
def api(stack):
    return stack.api


@pytest.fixture
def sandbox(stack):
    return stack.sandbox
