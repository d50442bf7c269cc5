"""What a user's token opens, and all that it does not."""

import re
import time
from datetime import UTC, datetime

import pytest
from django.test import Client
from drf_spectacular.generators import SchemaGenerator

from config.environment import origins
from notifier.api import api_keys, user_tokens
from notifier.api.me import endpoint
from notifier.models import ApiKey, Engagement, Scope
from tests.factories import CallerFactory
from tests.harness.api import Api
from tests.harness.inbox import as_user, inbox_type, items

APP = "https://app.example"


@pytest.fixture(scope="module")
def routes():
    """Every documented method and path, with `1` for each id."""
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    return [(m.upper(), re.sub(r"{\w+}", "1", path)) for path in paths for m in paths[path]]


@pytest.fixture
def asha(api):
    return api.user()


@pytest.fixture
def me(api, asha):
    return as_user(api, asha["userId"])


def statuses(client, routes, *, under_me):
    chosen = [route for route in routes if route[1].startswith("/me/") == under_me]
    assert len(chosen) >= 11
    return {client.request(*route).status_code for route in chosen}


def switches(groups):
    rows = [
        row for group in groups for row in [group | {"type": group["category"]}, *group["types"]]
    ]
    return {(row["type"], c["channel"]): c["enabled"] for row in rows for c in row["channels"]}


def test_a_token_opens_nothing_but_me_and_a_key_does_not_open_that(api, me, routes):
    assert statuses(me, routes, under_me=False) == {401}
    assert me.request("GET", "/metrics").status_code == 401
    assert statuses(api, routes, under_me=True) == {401}
    assert 401 not in statuses(me, routes, under_me=True)


def test_a_token_lasts_an_hour_unless_told_otherwise(api, asha):
    def lifetime(**body):
        issued = api.call("POST", f"/users/{asha['userId']}/tokens", body)
        left = datetime.fromisoformat(issued["expiresAt"]) - datetime.now(UTC)
        return round(left.total_seconds() / 600)

    assert (lifetime(), lifetime(ttlSeconds=600)) == (6, 1)
    too_long = api.request("POST", f"/users/{asha['userId']}/tokens", {"ttlSeconds": 86_401})
    assert (too_long.status_code, too_long.json()["field"]) == (422, "ttlSeconds")
    assert api.request("POST", "/users/nobody/tokens").status_code == 404
    sender = Api(api_keys.issue(CallerFactory(), [Scope.SEND])[1])
    assert sender.request("POST", f"/users/{asha['userId']}/tokens").status_code == 403


@pytest.mark.parametrize("end", ["expiry", "erasure", "revocation", "scope", "forgery"])
def test_a_token_ends(api, asha, me, routes, end):
    token, key = user_tokens.read(me.key), ApiKey.objects.get()
    assert me.get("/me/inbox") == []
    if end == "expiry":
        me.key = token._replace(expires=int(time.time())).sign()
    elif end == "erasure":
        api.call("DELETE", f"/users/{asha['userId']}")
        api.call("PUT", f"/users/{asha['userId']}", {})
    elif end == "revocation":
        api_keys.revoke(key)
    elif end == "scope":
        key.scopes = [Scope.SEND]
        key.save()
    else:
        other = user_tokens.read(as_user(api, api.user()["userId"]).key)
        me.key = me.key.replace(f"_{token.recipient}-", f"_{other.recipient}-")

    assert statuses(me, routes, under_me=True) == {401}


def test_another_persons_ids_reach_nothing(api, workers, asha, me):
    ben, type = api.user(), inbox_type(api)
    for user in (asha, ben):
        workers.finish(api, api.notify(user, type))
    [own], [bens] = items(api, asha["userId"]), items(api, ben["userId"])
    before = api.get(f"/users/{ben['userId']}")

    assert me.get(f"/me/inbox?userId={ben['userId']}") == [own]
    for how in ("read", "archive", "unread"):
        assert me.call("POST", f"/me/inbox/{how}", {"itemIds": [bens["itemId"]]}) == {"count": 1}
        bounded = me.request("POST", f"/me/inbox/{how}", {"all": True, "before": bens["itemId"]})
        assert bounded.status_code == 422
    answers = [
        me.request("POST", f"/me/notifications/{id}/events", {"kind": "clicked"})
        for id in (bens["notificationId"], "ntf_" + "0" * 24)
    ]
    assert answers[0].json() == answers[1].json()
    assert (answers[0].status_code, Engagement.objects.count()) == (404, 0)
    me.call("DELETE", f"/me/devices/{ben['token']}")
    me.call("POST", "/me/inbox/archive", {"all": True})
    me.call("PUT", "/me/preferences", {"type": "*", "channel": "*", "enabled": False})

    assert (api.get(f"/users/{ben['userId']}"), items(api, ben["userId"])) == (before, [bens])


def test_an_app_manages_its_devices_and_reports_its_clicks(api, workers, asha, me):
    me.call("POST", "/me/devices", {"token": "new/one", "platform": "fcm"})
    me.call("DELETE", f"/me/devices/{asha['token']}")
    sent = api.notify(asha, api.define())
    workers.finish(api, sent)
    me.call("POST", f"/me/notifications/{sent}/events", {"kind": "clicked"})

    assert [d["token"] for d in api.get(f"/users/{asha['userId']}")["devices"]] == ["new/one"]
    assert "clicked" in Engagement.objects.values_list("kind", flat=True)


def test_preferences_are_labelled_and_grouped_without_hidden_or_mandatory_types(api, me):
    api.define(priority="bulk", labels={"en": "Tips", "de": "Tipps"})
    hidden = api.define(hidden=True)

    groups = me.call("GET", "/me/preferences", headers={"Accept-Language": "de-AT, en;q=0.5"})

    assert [(group["category"], group["label"]) for group in groups] == [
        ("marketing", "Angebote und Neuigkeiten"),
        ("matches", "Ihre Spiele"),
        (None, "Weitere Nachrichten"),
    ]
    assert [type["label"] for type in groups[0]["types"]] == ["Tipps"]
    assert {"channel": "email", "label": "E-Mail", "enabled": True} in groups[0]["channels"]
    assert not {name for name, _ in switches(groups)} & {hidden, "login_code", "payment_charged"}


def test_a_choice_holds_from_the_next_send_and_says_who_made_it(api, workers, asha, me):
    choice = {"type": "matches", "channel": "push", "enabled": False}
    shown = switches(
        me.call("PUT", "/me/preferences", [choice | {"type": "order_shipped"}, choice])
    )
    sent = workers.finish(api, api.notify(asha, "order_shipped", {"orderId": "1"}))

    assert (shown["lineup_alert", "push"], shown["order_shipped", "email"]) == (False, True)
    assert {d["channel"]: d["reason"] for d in sent["deliveries"]}["push"] == "opted_out"
    assert api.get("/changes")["changes"][0]["source"].startswith("The user")


def test_no_choice_reaches_a_hidden_or_mandatory_type_or_lifts_a_block(api, workers, asha, me):
    path, hidden = f"/users/{asha['userId']}", api.define(hidden=True, defaultEnabled=False)
    api.call("PUT", f"{path}/blocks/marketing", {"reason": "Self-excluded"})
    choice, before = {"type": "marketing", "channel": "*", "enabled": False}, api.get(path)

    for name in (hidden, "login_code", "unheard_of"):
        refused = me.request("PUT", "/me/preferences", [choice, choice | {"type": name}]).json()
        assert (refused["code"], refused["field"]) == ("unknown_type", "[1].type")
    assert me.request("PUT", "/me/preferences", choice | {"evidence": {}}).status_code == 422
    assert api.get(path) == before

    me.call(
        "PUT",
        "/me/preferences",
        [choice | {"enabled": True, "type": t} for t in ("*", "marketing")],
    )
    offer = workers.finish(api, api.notify(asha, api.define(priority="bulk")))
    assert [delivery["reason"] for delivery in offer["deliveries"]] == ["blocked"]


def test_each_user_has_a_limit_that_is_not_the_keys(api, asha, monkeypatch):
    monkeypatch.setattr(endpoint, "REQUESTS_PER_MINUTE", 3)
    limited = Api(api_keys.issue(CallerFactory(), Scope.values, requests_per_minute=4)[1])
    first, second = (as_user(limited, asha["userId"]) for _ in range(2))
    other = as_user(limited, api.user()["userId"])

    # The minute may turn once.
    answers = [each.request("GET", "/me/inbox/unread") for each in [first, second] * 4]

    refused = next(answer for answer in answers if answer.status_code != 200)
    assert (refused.json()["code"], 0 < int(refused["Retry-After"]) <= 61) == ("rate_limited", True)
    assert other.get("/me/inbox/unread") == {"count": 0}
    assert limited.notify(asha, "login_code", {"code": "1"})


def test_only_listed_origins_may_call_and_no_cookie_is_used(api, me, settings):
    settings.CORS_ALLOWED_ORIGINS = [APP]

    def preflight(origin, path):
        asked = {"Origin": origin, "Access-Control-Request-Method": "PUT"}
        return Client().options(path, headers=asked).headers.get("Access-Control-Allow-Origin")

    assert preflight(APP, "/me/preferences") == APP
    assert preflight(f"{APP}.evil.example", "/me/preferences") is None
    assert preflight(APP, "/users/me/preferences") is None
    allowed = me.request("GET", "/me/inbox", headers={"Origin": APP})
    assert allowed["Access-Control-Allow-Origin"] == APP
    assert "Link" in allowed["Access-Control-Expose-Headers"]
    assert ("Access-Control-Allow-Credentials" in allowed, allowed.cookies) == (False, {})
    # A page must be able to read this one, to know that it needs a new token.
    assert api.request("GET", "/me/inbox", headers={"Origin": APP})["Access-Control-Allow-Origin"]
    for origin in ("https://other.example", "null"):
        refused = me.request("GET", "/me/inbox", headers={"Origin": origin})
        assert (refused.status_code, refused.json()["code"]) == (403, "origin_not_allowed")


def test_origins_are_read_as_people_type_them():
    typed = (
        "HTTPS://App.Example/, https://a.example:443,http://localhost:3000, capacitor://localhost"
    )
    read = [APP, "https://a.example", "http://localhost:3000", "capacitor://localhost"]

    assert origins(typed) == read
    for wrong in ("*", "app.example", "https://*.example", "https://app.example/inbox"):
        with pytest.raises(ValueError, match="a scheme and one host"):
            origins(wrong)
