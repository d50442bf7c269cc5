"""A slash in an id is written `%2F`, so no path's meaning depends on the data."""

from urllib.parse import quote

import pytest

from notifier.models import Recipient
from tests.harness.api import Api
from tests.harness.site import running_site

ENDINGS = ["inbox", "inbox/unread", "inbox/read", "inbox/archive", "events", "preferences"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_user_whose_id_ends_like_a_route_has_a_path_of_their_own(api, ending):
    path = "/users/" + quote(f"a/{ending}", safe="")
    api.call("PUT", "/users/a", {})

    assert api.call("PUT", path, {})["userId"] == api.get(path)["userId"] == f"a/{ending}"
    assert api.get("/users/a/inbox") == []
    assert api.request("DELETE", f"/users/a/{ending}").status_code == 405
    api.call("POST", f"{path}/events", {"name": "order"})
    assert len(api.get(path)["events"]) == 1
    api.call("DELETE", path)
    assert list(Recipient.objects.values_list("user_id", flat=True)) == ["a"]


def test_so_have_a_match_and_a_list(api):
    api.schedule("cup%2Fdeliveries", None)
    api.call("PUT", "/lists/club%2Fmembers", {"userIds": api.crowd(1)})

    assert api.get("/matches/cup%2Fdeliveries")["matchId"] == "cup/deliveries"
    assert api.request("GET", "/matches/cup/deliveries").json()["code"] == "unknown_match"
    assert api.get("/lists/club%2Fmembers")["listId"] == "club/members"
    assert api.request("GET", "/lists/club/members").status_code == 405


def test_a_bare_slash_names_nobody(api):
    assert api.request("PUT", "/users/a/b", {}).status_code == 404
    assert not Recipient.objects.exists()


def test_the_site_tells_a_slash_from_its_code(api):
    ids = ["a/inbox", "a%2Finbox", "100%", "é/ü?#"]
    with running_site() as running:
        site = Api(api.key, running.url)
        saved = [site.call("PUT", f"/users/{quote(id, safe='')}", {})["userId"] for id in ids]

    assert saved == ids
