"""The filters of the sandbox's `GET /api/messages`."""

import requests

from config.stack.ports import free_port
from tests.harness.providers import serving_site, use_providers
from tests.harness.sandbox import running_sandbox


def test_a_user_id_finds_what_went_to_any_of_their_addresses(api, workers, tmp_path):
    port = free_port()
    urls = dict.fromkeys(["site_url", "public_url"], f"http://127.0.0.1:{port}")
    with running_sandbox(tmp_path, **urls, api_key=api.key) as sandbox, serving_site(port):
        use_providers(sandbox, {"sms-main": {"receipts": False}})
        user, type = api.user(), api.define(["push", "email", "sms"])
        for each in (user, api.user()):
            workers.finish(api, api.notify(each, type))
        api.call("PUT", f"/users/{user['userId']}", {"email": "new@example.com"})

        def found(**query):
            return sorted(
                m["to"] for m in requests.get(f"{sandbox.url}/api/messages", query).json()
            )

        assert found(userId=user["userId"]) == sorted(user[n] for n in ("token", "email", "phone"))
        assert found(userId=user["userId"], provider="smtp") == [user["email"]]
        assert found(userId="nobody") == found(userId="") == []


def test_an_unknown_filter_is_an_error(sandbox):
    for query, word in [("user=42", "user"), ("channel=", "channel"), ("provider=ses", "ses")]:
        answer = requests.get(f"{sandbox.url}/api/messages?{query}")

        assert (answer.status_code, f"`{word}`" in answer.json()["error"]) == (422, True)
