"""Providers files of a test's own, and webhooks as the providers sign them."""

import json
import threading
import tomllib
from contextlib import contextmanager
from urllib.parse import urlencode
from uuid import uuid4

from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.test import Client
from twilio.request_validator import RequestValidator

from notifier import accounts

FORM = "application/x-www-form-urlencoded"


def write_providers(sandbox, changes):
    """The sandbox's file with some options changed. An account set to None is left out."""
    sections = tomllib.loads(sandbox.providers_file.read_text())
    lines = []
    for name in sections | changes:
        if changes.get(name, {}) is not None:
            options = sections.get(name, {}) | changes.get(name, {})
            lines += [f"[{name}]", *(f"{k} = {json.dumps(v)}" for k, v in options.items())]
    path = sandbox.folder / f"providers-{uuid4().hex}.toml"
    path.write_text("\n".join(lines))
    return path


def use_providers(sandbox, changes):
    """For integration tests, whose `sandbox` fixture restores the setting."""
    settings.NOTIFIER_PROVIDERS = str(write_providers(sandbox, changes))
    accounts.forget()


def use_only(sandbox, name):
    others = tomllib.loads(sandbox.providers_file.read_text()).keys() - {name}
    use_providers(sandbox, dict.fromkeys(others))


def twilio_calls(sandbox, form, query="", *, altered=None):
    """Calls the webhook from behind a proxy, signed for its public URL by Twilio's own library."""
    path = f"/webhooks/sms-main{query}"
    validator = RequestValidator(sandbox.credentials.auth_token)
    signature = validator.compute_signature(settings.NOTIFIER_PUBLIC_URL + path, form)
    body = urlencode(form | (altered or {}))
    return Client().post(path, body, FORM, headers={"X-Twilio-Signature": signature})


@contextmanager
def serving_site(port):
    """Serves the site from this process, for the sandbox's webhooks."""
    with ThreadedWSGIServer(("127.0.0.1", port), WSGIRequestHandler) as server:
        server.set_app(get_wsgi_application())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
            # The sandbox keeps its connections open, and would reach later tests through them.
            server.set_app(_closed_site)


def _closed_site(environ, start_response):
    start_response("404 Not Found", [("Connection", "close")])
    return []
