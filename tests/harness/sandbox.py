import subprocess
import sys
from contextlib import contextmanager, suppress

import requests

from config.stack.ports import free_port
from notifier.sandbox.credentials import Credentials, write_providers_file
from tests.harness.waiting import wait_until

_SERVE = """
import sys, pathlib
from notifier.sandbox.server import serve
folder, port, smtp_port, site_url, public_url, api_key = sys.argv[1:]
serve(pathlib.Path(folder), int(port), int(smtp_port), site_url, public_url, lambda: api_key)
"""


class SandboxClient:
    def __init__(self, url, folder):
        self.url = url
        self.folder = folder
        self.providers_file = folder / "providers.toml"
        self.credentials = Credentials.load(folder)

    def messages(self, to=None, *, provider=None, containing=None):
        """What the stand-ins took, oldest first."""
        query = {"to": to, "provider": provider, "q": containing, "limit": 1_000_000}
        return self._call("GET", "messages", params=query)[::-1]

    def stats(self, provider):
        return self._call("GET", "stats")[provider]

    def switch(self, provider, **switches):
        self._call("PATCH", f"switches/{provider}", json=switches)

    def reply(self, number, text, provider="twilio", **more):
        body = {"number": number, "text": text, **more}
        return self._call("POST", f"replies/{provider}", json=body)["status"]

    def subscription(self, browser):
        return self._call("GET", f"subscriptions/{browser}")

    def reset(self):
        self._call("POST", "reset", json={})

    def answers(self):
        with suppress(requests.ConnectionError):
            return self._call("GET", "choices")

    def _call(self, method, path, **options):
        response = requests.request(method, f"{self.url}/api/{path}", timeout=30, **options)
        assert response.ok, response.text
        return response.json()


@contextmanager
def running_sandbox(folder, *, site_url, public_url, api_key="", port=None):
    """A sandbox of its own, for tests that have no stack or write their own providers file."""
    port, smtp_port = port or free_port(), free_port()
    write_providers_file(folder, port, smtp_port)
    arguments = map(str, [folder, port, smtp_port, site_url, public_url, api_key])
    with subprocess.Popen([sys.executable, "-c", _SERVE, *arguments]) as process:
        try:
            sandbox = SandboxClient(f"http://127.0.0.1:{port}", folder)
            wait_until(sandbox.answers)
            yield sandbox
        finally:
            process.kill()
