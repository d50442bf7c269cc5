"""oidc-provider-mock on loopback, and a browser's way through it."""

from contextlib import contextmanager

import oidc_provider_mock
import requests

CALLBACK = "http://testserver/admin/sso/callback/"


class IdentityProvider:
    def __init__(self, url, callback):
        self.url = url
        client = requests.post(f"{url}/oauth2/clients", json={"redirect_uris": [callback]}).json()
        self.settings = {
            "NOTIFIER_OIDC_ISSUER": url,
            "NOTIFIER_OIDC_CLIENT_ID": client["client_id"],
            "NOTIFIER_OIDC_CLIENT_SECRET": client["client_secret"],
            "NOTIFIER_OIDC_GROUPS": "Support=helpdesk;On-call=cn=sre,ou=groups;superuser=it",
        }

    def callback_for(self, browser, subject="s-1", *, next="", form=None, **claims):
        """Presses the button and logs in at the provider. Returns where that sends the browser."""
        requests.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()
        there = browser.post("/admin/sso/", {"next": next}).url
        assert there.startswith(self.url)
        back = requests.post(there, data=form or {"sub": subject}, allow_redirects=False)
        assert back.is_redirect, back.text
        return back.headers["Location"]

    def log_in(self, browser, *arguments, **options):
        return browser.get(self.callback_for(browser, *arguments, **options), follow=True)


@contextmanager
def running_identity_provider(callback=CALLBACK):
    strict = {"require_client_registration": True, "require_nonce": True}
    with oidc_provider_mock.run_server_in_thread(**strict) as server:
        yield IdentityProvider(f"http://localhost:{server.server_port}", callback)
