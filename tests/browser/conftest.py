"""Chromium on a live site, with the services, `api`, `sandbox` and `workers` of integration."""

import shutil
from threading import Thread

import pytest
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from playwright.sync_api import expect, sync_playwright

from notifier.api.routing import decode_path
from tests.harness.staff import PASSWORD, member_of
from tests.integration.conftest import api, db, sandbox, workers  # noqa: F401

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_PATIENCE_MS = 60_000


class _QuietHandler(WSGIRequestHandler):
    def get_environ(self):
        # As the site's gateway does.
        return super().get_environ() | {"PATH_INFO": decode_path(self.path.partition("?")[0])}

    def log_message(self, *_):
        pass


@pytest.fixture(scope="package")
def browser():
    """Stopped with this package: while Playwright's event loop runs, Django refuses queries."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not program:
        pytest.skip("The browser tests need Chromium or Chrome on PATH, and neither is there.")
    expect.set_options(timeout=_PATIENCE_MS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.fixture
def site_url(browser, db):  # noqa: F811
    server = ThreadedWSGIServer(("127.0.0.1", 0), _QuietHandler)
    # Closing the server then waits for its requests, so none runs into the next test.
    server.daemon_threads = False
    server.set_app(get_wsgi_application())
    Thread(target=server.serve_forever, args=[0.05]).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def page_as(browser, site_url):
    """Logs a new member of the given groups in. Fails on a script error or an outside request."""
    contexts, faults = [], []

    def note_outsider(request):
        if request.url.startswith("http") and not request.url.startswith(site_url):
            faults.append(f"asked for {request.url}")

    def log_in(*groups):
        context = browser.new_context(base_url=site_url, viewport={"width": 1440, "height": 900})
        contexts.append(context)
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", note_outsider)
        page.goto("/admin/")
        page.get_by_label("Username").fill(member_of(*groups).username)
        page.locator("[name=password]").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url("/admin/")
        return page

    yield log_in
    for context in contexts:
        context.close()
    assert faults == []
