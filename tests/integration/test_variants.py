"""Variants, the holdout and the first wave, as far as the sending of them."""

from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from campaigns import models
from campaigns.managing import pruning
from notifier import accounts
from notifier.exports import formats, pages
from notifier.models import Account, Chunk, Notification, NotificationType, Pending
from tests.harness.campaigns import Campaign, people, received, wording
from tests.harness.experiments import bodies, dealt, experiment, tally, variants
from tests.harness.exports import body_of, csv_rows, drop_today, json_lines


def sent_to(places):
    return {user: name for user, name in places.items() if name is not None}


def refusal(response):
    problem = response.json()
    return response.status_code, problem["code"], problem["field"]


def test_each_person_gets_their_variant_and_the_holdout_nothing(api, sandbox, workers):
    weighted = [each | {"weight": n} for each, n in zip(variants("A", "B"), (3, 1), strict=True)]
    campaign = experiment(api, people(api, 300), variants=weighted, holdoutPercent=20).start()

    document = campaign.reaches("finished", workers)

    places = dealt(campaign)
    sizes = Counter(places.values())
    assert sizes["A"] > sizes["B"] > 0
    assert bodies(sandbox) == sent_to(places)
    assert document["reasons"] == {"holdout": sizes[None]}
    assert tally(document["results"]) == sizes
    assert tally(document["results"], "sent") == {"A": sizes["A"], "B": sizes["B"]}
    assert (document["variants"], document["holdoutPercent"]) == (weighted, 20)


def test_the_holdout_is_of_those_who_would_have_been_sent_to_and_uses_no_cap(api, sandbox, workers):
    NotificationType.objects.filter(key="marketing").update(cap_count=1)
    capped, opted_out, free = people(api, 10), people(api, 10), people(api, 30)
    Campaign(api, capped).start().reaches("finished", workers)
    for user in opted_out:
        api.prefer({"userId": user}, "marketing", "push", False)
    api.call("PUT", "/users/no-device", {})
    campaign = Campaign(api, {"all": True}, holdoutPercent=90).start()

    document = campaign.reaches("finished", workers)

    held_out = list(set(free) - sent_to(dealt(campaign)).keys())
    assert document["reasons"] == {
        "holdout": len(held_out),
        "frequency_cap": 10,
        "opted_out": 10,
        "no_address": 1,
    }
    assert document["results"]["holdout"]["people"] == len(held_out)
    [line] = api.get(f"/users/{held_out[0]}/notifications")
    assert (line["status"], line["reason"]) == ("skipped", "holdout")

    sandbox.reset()
    Campaign(api, {"all": True}).start().reaches("finished", workers)
    assert received(sandbox) == Counter(held_out)


def test_while_nothing_can_be_sent_nobody_is_held_out(api, sandbox, workers):
    campaign = experiment(api, people(api, 30), holdoutPercent=50, firstWave=10).start()
    for account in accounts.current():
        Account.objects.filter(pk=account.id).update(disabled=True)
    accounts.forget()

    workers.run_until(Chunk.objects.exclude(worked_at=None).exists)

    assert campaign.counts == {"audience": 30, "pending": 30}


def test_someone_with_two_devices_has_one_variant_and_counts_once(api, sandbox, workers):
    users = [api.user(tokens=[f"{n}-phone", f"{n}-tablet"])["userId"] for n in range(12)]
    campaign = experiment(api, users, holdoutPercent=30).start()

    results = campaign.reaches("finished", workers)["results"]

    places = dealt(campaign)
    assert bodies(sandbox) == {
        f"{n}-{device}": places[user]
        for n, user in enumerate(users)
        for device in ("phone", "tablet")
        if places[user]
    }
    assert tally(results) == Counter(places.values())


def test_an_edit_in_a_pause_moves_nobody(api, sandbox, workers):
    campaign = experiment(api, people(api, 60), holdoutPercent=10, firstWave=20).start()
    campaign.reaches("paused", workers)
    before, places = bodies(sandbox), dealt(campaign)

    campaign.edit(variants=variants(A="A mended", B="B mended"))
    campaign.do("resume")
    results = campaign.reaches("finished", workers)["results"]

    assert bodies(sandbox) == {u: f"{name} mended" for u, name in sent_to(places).items()} | before
    assert before.items() <= places.items()
    assert (tally(results), results["rest"]) == (Counter(places.values()), None)


def test_the_rest_get_the_chosen_variant_and_stay_out_of_the_comparison(api, sandbox, workers):
    campaign = experiment(api, people(api, 120), holdoutPercent=25, firstWave=40).start()
    first_wave = tally(campaign.reaches("paused", workers)["results"])
    before, places = bodies(sandbox), dealt(campaign)

    assert campaign.do("resume", {"variant": "B"})["actions"][0]["detail"] == "The rest get “B”."
    document = campaign.reaches("finished", workers)

    assert bodies(sandbox) == dict.fromkeys(sent_to(places), "B") | before
    results, held_out = document["results"], Counter(places.values())[None]
    assert sum(first_wave.values()) == 40
    assert tally(results["firstWave"]) == first_wave
    assert tally(results["rest"]) == {
        "B": 120 - held_out - len(before),
        None: held_out - first_wave.get(None, 0),
    }
    assert tally(results) == Counter(bodies(sandbox).values()) | Counter({None: held_out})
    assert campaign.do("resume", {"variant": "B"})["chosenVariant"] == "B"
    assert refusal(campaign.attempt("resume", {"variant": "A"})) == (409, "wrong_state", "variant")


def test_a_retry_keeps_its_variant_after_another_is_chosen(api, sandbox, workers):
    NotificationType.objects.update(retry_seconds=600)
    sandbox.switch("fcm", fault="error", faultCalls=2)
    nearly_all_a = [variants("A")[0] | {"weight": 10**6}, variants("B")[0] | {"weight": 0.001}]
    campaign = experiment(api, people(api, 5), variants=nearly_all_a, firstWave=2).start()
    workers.run_until(lambda: Pending.objects.count() == 2)
    Pending.objects.update(due_at=Now() + timedelta(hours=8))
    campaign.reaches("paused", workers)

    campaign.do("resume", {"variant": "B"})
    workers.run_until(lambda: workers.skip_waits() or campaign.read()["state"] == "finished")

    assert Counter(bodies(sandbox).values()) == {"A": 2, "B": 3}
    assert tally(campaign.read()["results"]["firstWave"], "sent") == {"A": 2}


def test_an_edit_after_the_choice_reaches_the_rest(api, sandbox, workers):
    campaign = experiment(api, people(api, 10), firstWave=4).start()
    campaign.reaches("paused", workers)
    campaign.do("resume", {"variant": "B"})
    campaign.do("pause")

    campaign.edit(variants=variants("A", B="B mended"))
    campaign.do("resume")

    assert tally(campaign.reaches("finished", workers)["results"]["rest"]) == {"B": 6}
    assert Counter(bodies(sandbox).values())["B mended"] == 6


def test_a_campaign_without_variants_does_no_work_for_them(api, workers):
    campaign = Campaign(api, people(api, 3)).start()

    with CaptureQueriesContext(connection) as queries:
        workers.finish_fanouts()

    assert not [query for query in queries if "SET groups" in query["sql"]]
    assert (Notification.objects.get().split, Chunk.objects.get().groups) == (None, None)
    assert (campaign.read()["variants"], campaign.read()["results"]) == ([], None)


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"variants": None}, "templates"),
        ({"variants": []}, "templates"),
        ({"templates": {"en": wording("push", "Hi")}}, "variants"),
        ({"variants": variants(*"ABCDEFGHI")}, "variants"),
        ({"variants": variants("A", "a")}, "variants[1].name"),
        ({"variants": variants(" ")}, "variants[0].name"),
        ({"variants": [variants("A")[0] | {"weight": 0}]}, "variants[0].weight"),
        ({"variants": variants("A", B="{{ oops")}, "variants[1].templates.en.push.body"),
        ({"variants": variants("A", channel="sms")}, "variants[0].templates.en.push"),
        ({"holdoutPercent": 100}, "holdoutPercent"),
    ],
)
def test_a_bad_experiment_is_refused(api, given, field):
    draft = {"name": "Sale", "channel": "push", "audience": {"all": True}}

    response = api.request("POST", "/campaigns", draft | {"variants": variants("A")} | given)

    assert refusal(response)[::2] == (422, field)
    assert not models.Campaign.objects.exists()


def test_a_draft_can_gain_and_lose_variants(api):
    campaign = Campaign(api, {"all": True})

    assert len(campaign.edit(variants=variants("A", "B", "C"))["results"]["variants"]) == 3
    assert [each["name"] for each in campaign.edit(variants=variants("C"))["variants"]] == ["C"]
    assert campaign.edit(templates={"en": wording("push", "C")})["results"] is None


def test_once_it_sends_the_split_is_fixed(api, workers):
    campaign = experiment(api, people(api, 3), firstWave=1).start()
    assert refusal(campaign.attempt("resume", {"variant": "A"}))[:2] == (409, "wrong_state")
    campaign.reaches("paused", workers)

    for changes in (
        {"variants": variants("B", "A")},
        {"variants": [each | {"weight": 2} for each in variants("A", "B")]},
        {"templates": {"en": wording("push", "A")}},
        {"holdoutPercent": 5},
    ):
        assert refusal(api.request("PATCH", campaign.path, changes))[:2] == (409, "too_late")
    assert refusal(campaign.attempt("resume", {"variant": "C"}))[:2] == (422, "unknown_variant")
    assert campaign.read()["state"] == "paused"


def test_previews_tests_and_estimates_cover_each_variant(api, sandbox, workers):
    tester, *_ = users = people(api, 10)
    texts = variants("A", B="b" * 200, channel="sms")
    campaign = experiment(api, users, "sms", variants=texts, holdoutPercent=20)

    shown = campaign.do("preview")
    assert [(p["variant"], p["segments"]) for p in shown["previews"]] == [("A", 1), ("B", 2)]
    assert (shown["estimate"]["messages"], shown["estimate"]["segments"]) == (8, 12)

    campaign.do("test", {"userId": tester})
    campaign.do("test", {"userId": tester, "variant": "A"})
    workers.run_until(lambda: len(sandbox.messages()) == 3)
    assert sorted(message["body"][0] for message in sandbox.messages()) == ["A", "A", "b"]


def test_a_fault_in_any_variant_stops_the_start_and_a_change_of_layout(api, sandbox):
    api.call("PUT", "/layouts/sign", {"source": "Bye"})
    texts = variants("A", B='{{ user.nickname }} {% include "sign" %}')
    campaign = experiment(api, people(api, 1), variants=texts)

    response = campaign.attempt("start")

    assert refusal(response) == (422, "template_error", "variants[1].templates.en.push.body")
    assert "wording of “B” fails" in response.json()["detail"]
    assert api.request("DELETE", "/layouts/sign").status_code == 409


def test_exports_name_the_variant(api, workers):
    campaign = experiment(api, people(api, 20), variants=variants("A", "=B"), holdoutPercent=30)
    campaign.start().reaches("finished", workers)
    path, places = f"{campaign.path}/deliveries", dealt(campaign)

    lines = json_lines(body_of(api.request("GET", path)))
    rows = csv_rows(body_of(api.request("GET", path, headers={"Accept": "text/csv"})))
    of_day = b"".join(formats.JSON_LINES.write(pages.of_day(Notification.objects.get().day)))

    assert {line["userId"]: line["variant"] for line in lines} == places
    assert json_lines(of_day) == lines
    spelled = {"A": "A", "=B": "'=B", None: ""}
    assert [row["variant"] for row in rows] == [spelled[line["variant"]] for line in lines]


def test_results_outlast_the_deliveries(api, workers):
    campaign = experiment(api, people(api, 20), holdoutPercent=30).start()
    results = campaign.reaches("finished", workers)["results"]

    models.Campaign.objects.update(ended_at=Now() - timedelta(days=1000))
    drop_today()
    pruning.prune_campaigns()

    assert not Chunk.objects.exists()
    assert campaign.read()["results"] == results


def test_the_preview_warns_of_results_that_can_show_nothing(api, sandbox):
    def warnings(channel="push", **settings):
        return " ".join(
            experiment(api, {"all": True}, channel, **settings).do("preview")["warnings"]
        )

    assert "variants cannot be compared" in warnings()
    assert "holdout will show nothing" in warnings(track=True, holdoutPercent=5)
    assert "will count no clicks" in warnings("email", track=True)
    assert warnings(track=True) == ""
