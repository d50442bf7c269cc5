"""What an experiment's results say, in the API and on its page."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from campaigns import models
from notifier.models import Recipient
from tests.harness.campaigns import Campaign, people
from tests.harness.experiments import bodies, dealt, experiment, tally, variants
from tests.harness.staff import form_data, staff_client, text_of

LIST = "/admin/campaigns/campaign/"
GOAL = {"event": "purchase", "withinSeconds": 3600}


@pytest.fixture
def marketing():
    return staff_client("Marketing")


def untouched(page):
    return form_data(page) | {"source": "all", "when": "now"}


def buy(api, workers, users):
    for user in users:
        api.call("POST", f"/users/{user}/events", {"name": "purchase"})
    workers.step()


def test_planted_purchases_give_rates_a_lift_and_a_winner(api, workers, marketing):
    campaign = experiment(api, people(api, 180), holdoutPercent=33, goal=GOAL).start()
    early = campaign.reaches("finished", workers)["results"]
    assert (early["winner"], early["summary"].count("too early to tell")) == (None, 2)
    places = dealt(campaign)
    groups = {name: [u for u in places if places[u] == name] for name in ("A", "B", None)}

    buy(api, workers, 2 * [groups["A"][0], *groups["B"][:30], groups[None][0]])

    with CaptureQueriesContext(connection) as queries:
        results = campaign.read()["results"]
    assert not [query for query in queries if "notifier_delivery" in query["sql"]]
    assert tally(results, "converted") == {"A": 1, "B": 30, None: 1}
    best, baseline = results["variants"][1], results["holdout"]["rates"]["converted"]["value"]
    rate, lift = best["rates"]["converted"], best["lift"]
    assert rate["low"] < rate["value"] == 30 / len(groups["B"]) < rate["high"]
    assert 0 < lift["low"] < lift["value"] == rate["value"] - baseline < lift["high"]
    assert (results["measure"], results["winner"], best["rates"]["opened"]) == (
        "converted",
        "B",
        None,
    )
    page = text_of(marketing.get(f"{LIST}{campaign.id}/change/"))
    assert results["summary"] in page
    assert f"{rate['value']:.1%} (30) {rate['low']:.1%} to {rate['high']:.1%}" in page


def test_what_the_rest_do_makes_no_winner(api, workers, marketing):
    shoppers = people(api, 70)
    campaign = experiment(api, shoppers, holdoutPercent=10, goal=GOAL, firstWave=30).start()
    campaign.reaches("paused", workers)
    approve = f"{LIST}{campaign.id}/approve/"
    assert "too early to tell" in text_of(marketing.get(approve))
    tried = {user for user in shoppers if api.get(f"/users/{user}/notifications")}

    marketing.post(approve, {"variant": "B"})
    campaign.reaches("finished", workers)
    buy(api, workers, set(shoppers) - tried)

    results = campaign.read()["results"]
    assert (results["winner"], tally(results["firstWave"], "converted")) == (None, {})
    assert (
        tally(results, "converted") == tally(results["rest"]) == tally(results["rest"], "converted")
    )
    assert [row["lift"] for row in results["variants"]] == [None, None]
    assert "The rest, who got “B” later" in text_of(marketing.get(f"{LIST}{campaign.id}/change/"))


def test_once_the_window_has_closed_it_is_no_longer_too_early(api, workers):
    campaign = experiment(api, people(api, 4), goal=GOAL).start()
    campaign.reaches("finished", workers)

    models.Campaign.objects.update(ended_at=Now() - timedelta(hours=2))

    assert campaign.read()["results"]["summary"].startswith("No variant did clearly better")


def test_a_first_waves_window_closes_while_it_waits_and_stays_closed(api, workers):
    campaign = experiment(api, people(api, 4), goal=GOAL, firstWave=2).start()
    assert "too early" in campaign.reaches("paused", workers)["results"]["summary"]

    models.Campaign.objects.update(paused_at=Now() - timedelta(hours=2))
    models.Action.objects.update(at=Now() - timedelta(hours=2))

    for document in (campaign.read(), campaign.do("resume", {"variant": "A"})):
        assert document["results"]["summary"].startswith("No variant did clearly better")


def test_a_tracked_campaign_without_variants_has_one_row(api, workers):
    campaign = Campaign(api, people(api, 3), track=True).start()

    [row] = campaign.reaches("finished", workers)["results"]["variants"]

    assert (row["name"], row["people"], row["rates"]["opened"]["value"]) == (None, 3, 0)


def test_the_form_adds_and_removes_variants(api, marketing):
    def press(page, typed, **button):
        return marketing.post(f"{LIST}add/", untouched(page) | typed | button)

    first = {"templates-0-push-title": "Sale", "templates-0-push-body": "A"}
    page = press(marketing.get(f"{LIST}add/"), first, add_variant="")
    assert "Nothing was saved" not in page.text
    page = press(page, {"templates1-0-push-body": "B"}, add_variant="")
    page = press(page, {"templates2-0-push-body": "C"}, remove_variant="templates1")
    typed = {"name": "Test", "templates1-weight": "3", "holdout_percent": "5"}
    assert "Two variants are named" in press(page, typed | {"templates1-name": "a"}).text
    assert press(page, typed).status_code == 302

    saved = api.get(f"/campaigns/{models.Campaign.objects.get().pk}")
    a, c = variants("A", "C")
    assert saved["variants"] == [a | {"weight": 1}, c | {"weight": 3}]
    assert saved["holdoutPercent"] == 5


def test_the_form_copies_variants_and_takes_the_last_away(api, marketing):
    campaign = experiment(api, {"all": True})
    copy, edit = f"{LIST}{campaign.id}/copy/", f"{LIST}{campaign.id}/edit/"

    marketing.post(copy, untouched(marketing.get(copy)))
    page = marketing.post(edit, untouched(marketing.get(edit)) | {"remove_variant": "templates"})
    marketing.post(edit, untouched(page))

    copied = api.get(f"/campaigns/{models.Campaign.objects.latest('pk').pk}")
    assert copied["variants"] == campaign.created["variants"]
    left = campaign.read()
    assert (left["variants"], left["templates"]) == ([], variants("B")[0]["templates"])


def test_the_form_edits_one_variant_in_a_pause(api, sandbox, workers, marketing):
    campaign = experiment(api, people(api, 40), holdoutPercent=5, firstWave=1).start()
    campaign.reaches("paused", workers)
    edit = f"{LIST}{campaign.id}/edit/"

    marketing.post(edit, form_data(marketing.get(edit)) | {"templates1-0-push-body": "Better"})
    marketing.post(f"{LIST}{campaign.id}/approve/")

    assert campaign.reaches("finished", workers)["actions"][2]["detail"] == "Changed variants."
    assert {"A", "Better"} <= set(bodies(sandbox).values())


def test_support_sees_the_variant_or_why_there_was_none(api, workers):
    campaign = experiment(api, people(api, 60), variants=variants("<i>"), holdoutPercent=50)
    campaign.start().reaches("finished", workers)
    support, one_of = staff_client("Support"), {n: u for u, n in dealt(campaign).items()}

    def page_of(user):
        key = Recipient.objects.get(user_id=user).pk
        return text_of(support.get(f"/admin/notifier/recipient/{key}/change/"))

    assert "Not sent: they were picked at random to get nothing" in page_of(one_of[None])
    assert "It is the variant “<i>”." in page_of(one_of["<i>"])
