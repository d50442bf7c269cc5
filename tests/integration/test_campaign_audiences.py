import pytest
from django.db import connection

from campaigns import models
from campaigns.checking import estimates
from campaigns.targeting import conditions, selection
from campaigns.targeting.selection import Selection
from notifier.codes import Channel
from notifier.models import Fanout, NotificationType, Recipient
from notifier.notifications import audiences
from tests.harness.campaigns import Campaign, once_each, people, received, wording


def set_list(api, key, user_ids):
    api.call("PUT", f"/lists/{key}", {"userIds": user_ids})


def test_conditions_select_whom_they_say():
    Recipient.objects.bulk_create(
        [
            Recipient(
                user_id="a", locale="pt-BR", attributes={"age": 9, "vip": True, "tags": ["x"]}
            ),
            Recipient(
                user_id="b", locale="pt", attributes={"age": "10", "vip": "TRUE", "o'k": "5%"}
            ),
            Recipient(user_id="c", timezone="Asia/Tokyo", attributes={"age": "old", "vip": False}),
            Recipient(user_id="d"),
        ]
    )
    names = dict(Recipient.objects.values_list("pk", "user_id"))
    for field, op, value, expected in [
        ("locale", "eq", "pt_br", "a"),
        ("locale", "startsWith", "pt", "ab"),
        ("locale", "ne", "pt", "acd"),
        ("locale", "exists", False, "cd"),
        ("timezone", "in", ["asia/tokyo", "UTC"], "c"),
        ("age", "gte", 9.5, "b"),
        ("attributes.age", "lt", 10, "a"),
        ("age", "eq", 10, "b"),
        ("age", "eq", "9", "a"),
        ("age", "notIn", [9, "old"], "bd"),
        ("age", "gt", "a", "c"),
        ("vip", "eq", True, "ab"),
        ("vip", "exists", None, "abc"),
        ("tags", "contains", "x", "a"),
        ("o'k", "contains", "%", "b"),
        ("o'k", "eq", "' OR true --", ""),
    ]:
        keys = Selection(filter=[conditions.clean(field, op, value)]).keys(0, 2**63 - 1)
        assert "".join(names[key] for key in keys) == expected, (field, op, value)


def test_a_list_less_an_excluded_list_and_why_the_others_got_nothing(api, sandbox, workers):
    wanted, excluded, stranger = people(api, 3)
    set_list(api, "buyers", [wanted, excluded])
    set_list(api, "staff", [excluded])

    audience = {"listId": "buyers", "excludeListIds": ["staff"]}
    Campaign(api, audience).start().reaches("finished", workers)

    assert received(sandbox) == once_each([wanted])
    assert api.request("DELETE", "/lists/staff").status_code == 409
    why_not = audiences.for_fanout(Fanout.objects.get()).why_not
    assert {person.user_id: why_not(person) for person in Recipient.objects.all()} == {
        wanted: None,
        excluded: "They are on the list “staff”, which it leaves out.",
        stranger: "They are not on its list, “buyers”.",
    }


def test_a_filter_needs_all_its_conditions(api, sandbox, workers):
    wanted = people(api, 2, locale="pt", plan="gold")
    [silver] = people(api, 1, locale="pt", plan="silver")
    people(api, 1, locale="en", plan="gold")
    filter = [
        {"field": "locale", "op": "eq", "value": "pt"},
        {"field": "attributes.plan", "op": "eq", "value": "gold"},
    ]

    Campaign(api, {"filter": filter}).start().reaches("finished", workers)

    assert received(sandbox) == once_each(wanted)
    reason = audiences.for_fanout(Fanout.objects.get()).why_not(
        Recipient.objects.get(user_id=silver)
    )
    assert reason == "They do not meet its condition “plan is gold”."


def test_someone_excluded_after_a_failed_attempt_gets_no_retry(api, sandbox, workers):
    shoppers = people(api, 1)
    set_list(api, "complainers", [])
    type = api.define(priority="bulk", maxAttempts=1)
    sandbox.switch("fcm", fault="error", faultCalls=1)
    campaign = Campaign(api, {"all": True, "excludeListIds": ["complainers"]}, type=type).start()
    campaign.reaches("finished", workers)

    set_list(api, "complainers", shoppers)
    campaign.do("retry-failed")

    assert campaign.reaches("finished", workers)["reasons"] == {"left_audience": 1}
    assert sandbox.messages() == []


def test_unknown_user_ids_are_reported_and_repeats_count_once(api):
    [known] = people(api, 1)
    campaign = Campaign(api, [known, "nobody", known, 7])
    assert campaign.created["unknownUserIds"] == ["nobody", "7"]
    assert campaign.counts["audience"] == 1


def test_the_estimate_counts_the_reachable_their_segments_and_the_time(api, sandbox):
    short, long = people(api, 3, name="Al"), people(api, 1, name="ŵ" * 80)
    api.prefer({"userId": short[0]}, "marketing", "sms", False)
    numberless = api.user(phone=None)["userId"]
    campaign = Campaign(api, [*short, *long, numberless], "sms", "Hi {{ user.name }}", rate=0.5)

    estimate = campaign.do("preview")["estimate"]

    assert estimate.pop("finishesAt")
    assert estimate == {
        "audience": 5,
        "reachable": 3,
        "unreachable": {"opted_out": 1, "no_address": 1},
        "exact": True,
        "probablyUnder": None,
        "messages": 3,
        "segments": 4,
        "held": 0,
        "heldPastExpiry": 0,
        "seconds": 10,
    }


def test_a_large_audience_is_estimated_from_a_bounded_sample(api, sandbox):
    with connection.cursor() as cursor:
        cursor.execute("""
            INSERT INTO notifier_recipient (user_id, locale)
            SELECT n, CASE WHEN n % 4 = 0 THEN 'pt' ELSE 'en' END FROM generate_series(1, 60000) n
        """)
        everyone = models.RecipientList.objects.create(key="everyone", size=60_000)
        cursor.execute(
            "INSERT INTO campaigns_listmember (list_id, recipient_id) "
            "SELECT %s, id FROM notifier_recipient",
            [everyone.pk],
        )
    portuguese = [conditions.clean("locale", "eq", "pt")]

    for list_id, members in [(None, None), (everyone.pk, everyone.size)]:
        sample = Selection(list_id, filter=portuguese).sample(members)
        assert not sample.exact
        assert len(sample.keys) * sample.weight == pytest.approx(15_000, rel=0.05)
        assert len(sample.keys) < selection.EXACT_UP_TO / 4


@pytest.mark.parametrize(
    ("size", "is_list", "keen"),
    [
        (20_000, False, "id %% 50 = 0"),
        (20_000, True, "id %% 50 = 0"),
        (20_000, True, "id %% 50 = 30"),
        (60_000, False, "id %% 300 < 100"),
    ],
)
def test_a_pattern_in_the_data_does_not_bias_an_estimate(size, is_list, keen):
    everyone = models.RecipientList.objects.create(key="everyone", size=size)
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO notifier_recipient (user_id) SELECT generate_series(1, %s)", [size]
        )
        cursor.execute(
            "INSERT INTO campaigns_listmember (list_id, recipient_id) "
            "SELECT %s, id FROM notifier_recipient",
            [everyone.pk],
        )
        cursor.execute(
            "INSERT INTO notifier_preference (recipient_id, type_key, channel, enabled) "
            f"SELECT id, '*', %s, true FROM notifier_recipient WHERE {keen}",
            [Channel.WHATSAPP.value],
        )
        consenting = cursor.rowcount
    sample = Selection(everyone.pk).sample(size) if is_list else Selection().sample(None)
    reach = estimates.reach(sample, NotificationType.objects.get(key="marketing"), Channel.WHATSAPP)

    # Nobody has a number, so that is the reason for all who consent.
    assert reach.unreachable.get("no_address", 0) == pytest.approx(consenting, rel=0.4)


def test_a_list_too_long_to_look_through_still_shows_its_size(api, sandbox):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO notifier_recipient (user_id) SELECT generate_series(1, 10001)")
    api.call("PUT", "/lists/long", {"userIds": list(range(1, 10_002))})
    campaign = Campaign(api, {"listId": "long"})

    assert campaign.do("preview")["estimate"]["audience"] == 10_001
    assert len(estimates.sample(models.Campaign.objects.get()).keys) <= 5000


def test_sending_makes_no_query_per_recipient(api, sandbox, workers):
    campaign = Campaign(api, people(api, 300, name="Al"), body="Hi {{ user.name }}").start()
    workers.step(["control"])
    queries = []
    with connection.execute_wrapper(lambda run, *query: queries.append(query) or run(*query)):
        workers.run_one("bulk.push")
    assert 0 < len(queries) < 60
    assert campaign.reaches("finished", workers)["counts"]["sent"] == 300


def test_each_locale_is_previewed_as_a_reader_and_the_send_agrees(api, sandbox, workers):
    [ana], [bob] = people(api, 1, locale="pt-BR", name="Ana"), people(api, 1, name="O'Hara & <XI>")
    templates = {
        "en": wording("push", "Hi {{ user.name }}"),
        "pt": wording("push", "Olá {{ user.name }}"),
    }
    campaign = Campaign(api, [ana, bob], templates=templates)

    shown = {p["userId"]: p["content"]["body"] for p in campaign.do("preview")["previews"]}
    [other] = campaign.do("preview", {"userId": ana, "locale": "en"})["previews"]
    campaign.start().reaches("finished", workers)

    assert shown == {ana: "Olá Ana", bob: "Hi O'Hara & <XI>"}
    assert shown == {message["to"]: message["body"] for message in sandbox.messages()}
    assert other["content"]["body"] == "Hi Ana"


def test_the_start_is_refused_if_the_wording_fails_for_a_sample(api, sandbox):
    named, [nameless] = people(api, 20, first_name="Al"), people(api, 1)
    campaign = Campaign(api, [*named, nameless], body="Hi {{ user.first_name }}")

    refusal = campaign.attempt("start").json()

    assert (refusal["status"], refusal["field"]) == (422, "templates.en.push.body")
    assert nameless in refusal["detail"]
    assert "user.first_name" in refusal["detail"]
    assert campaign.read()["state"] == "draft"


def test_the_start_is_refused_for_a_fault_in_a_locale_that_the_sample_lacks(api, sandbox):
    templates = {"en": wording("push", "Hi"), "sw": wording("push", "{{ jina }}")}
    campaign = Campaign(api, people(api, 1), templates=templates)
    assert campaign.attempt("start").json()["field"] == "templates.sw.push.body"


def test_the_start_is_refused_without_a_provider(api):
    assert Campaign(api, people(api, 1)).attempt("start").json()["code"] == "no_provider"


def test_a_test_send_is_not_counted_and_the_tester_still_gets_the_real_one(api, sandbox, workers):
    [tester] = people(api, 1)
    templates = {"en": wording("push", "Hi"), "pt": wording("push", "Olá")}
    campaign = Campaign(api, [tester], templates=templates)

    [sent] = campaign.do("test", {"userId": tester, "locale": "pt"})["notificationIds"]
    workers.finish(api, sent)
    assert campaign.counts == {"audience": 1, "pending": 1}
    campaign.start().reaches("finished", workers)

    assert [message["body"] for message in sandbox.messages(tester)] == ["Olá", "Hi"]


def test_a_bad_draft_is_refused_naming_the_field(api):
    def filtered(**condition):
        return {"audience": {"filter": [{"field": "plan", "op": "eq", "value": 1} | condition]}}

    draft = {
        "name": "Sale",
        "channel": "push",
        "templates": {"en": wording("push", "Hi")},
        "audience": {"all": True},
    }
    for changes, field in [
        ({"name": " "}, "name"),
        ({"name": "Al\0ex"}, "name"),
        ({"channel": "sms"}, "templates.en.sms"),
        ({"templates": {"en": wording("push", "{% if")}}, "templates.en.push.body"),
        ({"templates": draft["templates"] | {"pt": wording("sms", "Oi")}}, "templates.pt.push"),
        ({"type": "login_code"}, "type"),
        ({"type": "nothing"}, "type"),
        ({"audience": {"all": False}}, "audience"),
        ({"audience": {"all": True, "listId": "a"}}, "audience"),
        ({"audience": {"filter": []}}, "audience.filter"),
        ({"audience": {"userIds": []}}, "audience.userIds"),
        ({"audience": {"listId": "nothing"}}, "audience.listId"),
        ({"audience": {"all": True, "excludeListIds": ["nothing"]}}, "audience.excludeListIds"),
        (filtered(op="like"), "audience.filter[0].op"),
        (filtered(op="in"), "audience.filter[0].value"),
        (filtered(value={"a": 1}), "audience.filter[0].value"),
        (filtered(value=10**400), "audience.filter[0].value"),
        (filtered(field="timezone", value="Mars"), "audience.filter[0].value"),
        ({"localTime": "2099-02-30T09:00"}, "localTime"),
        ({"localTime": "2020-03-14T09:00"}, "localTime"),
        ({"localTime": "2099-03-14T09:00Z"}, "localTime"),
        ({"sendAt": "2999-01-01T00:00:00Z"}, "sendAt"),
        ({"expiresAt": "2020-01-01T00:00:00Z"}, "expiresAt"),
        ({"rate": 0}, "rate"),
        ({"speed": 1}, "speed"),
    ]:
        response = api.request("POST", "/campaigns", draft | changes)
        assert (response.status_code, response.json()["field"]) == (422, field), changes
    assert not models.Campaign.objects.exists()
    for campaign_id in ("1", "x", "9" * 30, "٣"):
        assert api.request("POST", f"/campaigns/{campaign_id}/start").status_code == 404


def test_tests_do_not_use_up_the_frequency_cap(api, sandbox, workers):
    [tester] = people(api, 1)
    type = api.define(priority="bulk", cap={"count": 1, "perSeconds": 3600})
    campaign = Campaign(api, [tester], type=type)
    for _ in range(2):
        workers.finish(api, *campaign.do("test", {"userId": tester})["notificationIds"])
    campaign.start().reaches("finished", workers)
    assert received(sandbox) == {tester: 3}
