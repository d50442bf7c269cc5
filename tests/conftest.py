import pytest
from django.conf import settings

from config.stack.ports import free_port
from tests.harness.sandbox import running_sandbox


@pytest.fixture(scope="session")
def site_port():
    """Where the shared sandbox sends its webhooks. Nothing listens there unless a test does."""
    return free_port()


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory, site_port):
    urls = {"site_url": f"http://127.0.0.1:{site_port}", "public_url": settings.NOTIFIER_PUBLIC_URL}
    with running_sandbox(tmp_path_factory.mktemp("sandbox"), **urls) as sandbox:
        yield sandbox
