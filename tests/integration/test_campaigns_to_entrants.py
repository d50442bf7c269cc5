"""A campaign whose audience is a match's entrants."""

import pytest

from campaigns import models
from campaigns.managing.editing import Audience
from campaigns.targeting import selection
from matches.models import Match as StoredMatch
from notifier.people import recipients
from tests.harness.campaigns import Campaign, once_each, people, received
from tests.harness.matches import Match, alike
from tests.harness.staff import form_data, staff_client, text_of

ADMIN = "/admin/campaigns/campaign"


def run(campaign, workers):
    workers.run_until(lambda: campaign.read()["state"] == "finished")


def test_it_goes_to_whoever_has_a_team_when_it_is_sent(api, workers, sandbox):
    stays, leaves, joins, excluded, outsider = api.crowd(5)
    match = Match(api, alike([stays, leaves, excluded], "a"))
    Match(api, {outsider: ["a"]})
    api.call("PUT", "/lists/quiet", {"userIds": [excluded]})
    audience = {"matchId": match.id, "excludeListIds": ["quiet"]}
    campaign = Campaign(api, audience)
    assert campaign.read()["audience"] == audience
    assert campaign.do("preview", {})["estimate"]["audience"] == 2

    match.enter({leaves: [], joins: ["b"]})
    run(campaign.start(), workers)

    assert received(sandbox) == once_each([stays, joins])
    page = f"/admin/notifier/recipient/{recipients.get(outsider).pk}/change/"
    why = text_of(staff_client("Support").get(page, {"why": campaign.id}))
    assert "They have no team in “North v South”." in why


def test_a_filter_narrows_the_entrants(api, workers, sandbox):
    gold, silver = people(api, 2, plan="gold"), people(api, 1, plan="silver")
    match = Match(api, alike([gold[0], *silver], "a"))
    filter = [{"field": "plan", "op": "eq", "value": "gold"}]

    run(Campaign(api, {"matchId": match.id, "filter": filter}).start(), workers)

    assert received(sandbox) == once_each(gold[:1])


def test_a_large_match_is_estimated_from_a_sample(api, sandbox, monkeypatch):
    monkeypatch.setattr(selection, "EXACT_MEMBERS_UP_TO", 5)
    match = Match(api, alike(api.crowd(40)[::2], "a"))

    estimate = Campaign(api, {"matchId": match.id}).do("preview", {})["estimate"]

    assert (estimate["audience"], estimate["exact"]) == (20, False)


@pytest.mark.parametrize(
    ("audience", "code"),
    [({"matchId": "no"}, "unknown_match"), ({"matchId": "no", "all": True}, "invalid")],
)
def test_a_bad_audience_is_refused(api, audience, code):
    campaign = Campaign(api, {"all": True})
    answer = api.request("PATCH", campaign.path, {"audience": audience})

    assert (answer.status_code, answer.json()["code"]) == (422, code)


def test_once_its_match_is_removed_it_has_nobody(api, sandbox):
    campaign = Campaign(api, {"matchId": Match(api, alike(api.crowd(2), "a")).id})
    StoredMatch.objects.all().delete()

    assert campaign.do("preview", {})["estimate"]["audience"] == 0


def test_marketing_chooses_a_match_in_the_form(api, sandbox):
    match, client = Match(api, alike(api.crowd(3)[:2], "a")), staff_client("Marketing")
    blank = client.get(f"{ADMIN}/add/")
    assert f"North v South, {match.id} (2)" in blank.text
    form = form_data(blank) | {
        "name": "Toss",
        "source": "match",
        "when": "now",
        "templates-0-locale": "en",
    }
    form |= {"templates-0-push-title": "Rain", "templates-0-push-body": "The toss is delayed"}

    assert "Choose a match." in client.post(f"{ADMIN}/add/", form).text
    saved = client.post(f"{ADMIN}/add/", form | {"match": match.id}, follow=True)

    assert f"The entrants of the match “{match.id}”" in text_of(saved)
    assert models.Campaign.objects.get().expected_size == 2


def test_an_idempotency_key_from_the_release_has_the_same_fingerprint():
    assert repr(Audience(models.Source.ALL)) == (
        "Audience(source=Source.ALL, user_ids=(), list_key=None, conditions=(), excluded_keys=())"
    )
