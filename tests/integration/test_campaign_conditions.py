import hashlib
from datetime import UTC, datetime

import pytest
from django.db import connection

from campaigns import models
from campaigns.admin import conditions_field
from campaigns.targeting import conditions
from campaigns.targeting.selection import Selection
from notifier.models import Recipient
from tests.harness.campaigns import Campaign, once_each, people, received, wording
from tests.harness.staff import staff_client, text_of
from tests.integration.test_campaign_admin import FORM, LIST


def where(field, op, value=None):
    return {"field": field, "op": op, "value": value}


def typed(*rows, source="filter"):
    """Each row is a field, a test, a value and perhaps `or`."""
    columns = zip(*((*row, "and")[:4] for row in rows), strict=True)
    names = (f"conditions-{part}" for part in ("field", "op", "value", "join"))
    return FORM | {"source": source} | dict(zip(names, columns, strict=True))


def selected(campaign_id):
    keys = Selection.for_campaign(models.Campaign.objects.get(pk=campaign_id)).keys(0, 2**63 - 1)
    return sorted(Recipient.objects.filter(pk__in=keys).values_list("user_id", flat=True))


def chosen_by(api, *filter):
    return "".join(selected(Campaign(api, {"filter": list(filter)}).id))


@pytest.fixture
def marketing():
    return staff_client("Marketing")


def test_conditions_on_addresses_and_the_sign_up_date(api, settings):
    settings.TIME_ZONE = "Asia/Kolkata"
    api.call("PUT", "/users/a", {"email": "Ann@example.com", "phone": "+12025550143"})
    api.call("PUT", "/users/b", {"email": "bob@example.org"})
    api.call("PUT", "/users/c", {"email": "gone@example.com"})
    api.call("PUT", "/users/c", {"email": None})
    # The second is already the 15th in the site's zone.
    for user_id, day, hour in [("a", 14, 12), ("b", 14, 20), ("c", 20, 0)]:
        at = datetime(2026, 3, day, hour, tzinfo=UTC)
        Recipient.objects.filter(user_id=user_id).update(created_at=at)

    for condition, expected in [
        (where("email", "exists", True), "ab"),
        (where("email", "exists", False), "c"),
        (where("email", "in", ["ann@EXAMPLE.com"]), "a"),
        (where("email", "contains", "@Example.org"), "b"),
        (where("phone", "exists", True), "a"),
        (where("phone", "eq", "+1 (202) 555-0143"), "a"),
        (where("phone", "startsWith", "+44"), ""),
        (where("phone", "startsWith", "+1 (202)"), "a"),
        (where("createdAt", "lte", "2026-03-14"), "a"),
        (where("createdAt", "eq", "2026-03-15"), "b"),
        (where("createdAt", "gt", "2026-03-15"), "c"),
        (where("createdAt", "gte", "2026-03-15T01:30:00+05:30"), "bc"),
        ({"any": [where("phone", "exists"), where("email", "exists", False)]}, "ac"),
    ]:
        assert chosen_by(api, condition) == expected, condition


def test_a_filter_with_any_narrows_a_list(api, sandbox, workers):
    gold, silver, tin = (people(api, 2, plan=plan) for plan in ("gold", "silver", "tin"))
    api.call("PUT", "/lists/buyers", {"userIds": [gold[0], silver[0], tin[0]]})
    either = {"any": [where("attributes.plan", "eq", plan) for plan in ("gold", "silver")]}
    audience = {"listId": "buyers", "filter": [either, where("createdAt", "gt", "2020-01-01")]}

    document = Campaign(api, audience).start().reaches("finished", workers)

    assert received(sandbox) == once_each([gold[0], silver[0]])
    assert document["audience"] == audience | {"excludeListIds": []}


def test_a_bare_name_means_the_field_whatever_attributes_people_have(api):
    attributes = {"phone": "iphone", "createdAt": "2019-05-01", "email": "no"}
    api.call("PUT", "/users/a", {"attributes": attributes})
    api.call("PUT", "/users/b", {"phone": "+12025550143", "attributes": {"plan": "gold"}})

    assert chosen_by(api, where("attributes.phone", "eq", "iphone")) == "a"
    assert chosen_by(api, where("attributes.createdAt", "gte", "2019")) == "a"
    assert chosen_by(api, where("phone", "exists")) == "b"
    assert chosen_by(api, where("attributes.phone", "exists")) == "a"
    assert chosen_by(api, {"any": [where("phone", "exists")]}) == "b"
    assert chosen_by(api, where("plan", "eq", "gold"), where("phone", "exists")) == "b"


def test_a_request_from_before_the_newer_fields_is_still_a_repeat(api):
    audience, key = {"filter": [where("email", "exists", True)]}, "spring"
    first = Campaign(api, audience, idempotencyKey=key)
    as_version_1_0_wrote_it = (
        '{"audience": "Audience(source=Source.FILTER, user_ids=(), list_key=None, conditions=('
        "{'field': 'attributes.email', 'op': 'exists', 'value': True},), excluded_keys=())\", "
        '"channel": 1, "name": "Spring sale", "templates": {"en": {"push": '
        '{"body": "Half price", "title": "Sale"}}}, "type": "marketing"}'
    )
    models.Campaign.objects.update(
        fingerprint=hashlib.sha256(as_version_1_0_wrote_it.encode()).hexdigest()
    )

    assert Campaign(api, audience, idempotencyKey=key).id == first.id


def test_a_bad_filter_is_refused_naming_the_field(api):
    plain = where("plan", "eq", 1)
    draft = {"name": "Sale", "channel": "push", "templates": {"en": wording("push", "Hi")}}
    for audience, field in [
        ({"filter": [{"any": []}]}, ".filter[0].any"),
        ({"filter": [{"any": [plain]} | plain]}, ".filter[0]"),
        ({"filter": [{"any": [{"any": [plain]}]}]}, ".filter[0].any[0].any"),
        ({"filter": [{"any": [plain, where("email", "gt", "a")]}]}, ".filter[0].any[1].op"),
        ({"filter": [{"any": [plain] * 11}] * 2}, ".filter"),
        ({"filter": [{"op": "eq"}]}, ".filter[0].field"),
        ({"filter": [plain, where("createdAt", "gt", "last week")]}, ".filter[1].value"),
        ({"filter": [where("createdAt", "gt", "2026-02-30")]}, ".filter[0].value"),
        ({"filter": [where("createdAt", "gt", "2026-02-03T09:00")]}, ".filter[0].value"),
        ({"filter": [where("createdAt", "contains", "2026")]}, ".filter[0].op"),
        ({"filter": [where("phone", "eq", "iphone")]}, ".filter[0].value"),
        ({"filter": [where("phone", "startsWith", "0202")]}, ".filter[0].value"),
        ({"filter": [plain], "all": True}, ""),
        ({"filter": [plain], "userIds": ["a"]}, ""),
    ]:
        response = api.request("POST", "/campaigns", draft | {"audience": audience})
        assert (response.status_code, response.json()["field"]) == (422, f"audience{field}")


def test_the_form_means_what_the_api_means(api, marketing):
    rows = "a,TRUE,2500,01234\nb,FALSE,150,1234\nc,,1000,\n"
    api.call("POST", "/users/import", raw=f"userId,vip,points,zip\n{rows}", content_type="text/csv")
    for token, (rows, filter, expected) in enumerate(
        [
            ([("vip", "ne", "true")], [where("attributes.vip", "ne", True)], "bc"),
            ([("points", "gt", "1,000")], [where("attributes.points", "gt", 1000)], "a"),
            ([("zip", "in", "01234, x")], [where("attributes.zip", "in", ["01234", "x"])], "a"),
            ([("email", "missing", "")], [where("email", "exists", False)], "abc"),
            (
                [("vip", "eq", "True"), ("points", "lt", "200", "or"), ("zip", "eq", '"1234"')],
                [
                    {
                        "any": [
                            where("attributes.vip", "eq", True),
                            where("attributes.points", "lt", 200),
                        ]
                    },
                    where("attributes.zip", "eq", "1234"),
                ],
                "b",
            ),
        ]
    ):
        marketing.post(f"{LIST}add/", typed(*rows) | {"token": token})
        draft = models.Campaign.objects.get(idempotency_key=token)
        assert draft.conditions == filter
        assert "".join(selected(draft.pk)) == chosen_by(api, *filter) == expected


def test_the_form_refuses_a_value_that_it_would_have_to_guess_at(marketing):
    for row, advice in [
        (("points", "gt", "1 000"), "Write a number"),
        (("points", "lt", "1.000,5"), "Write a number"),
        (("points", "in", "1,000"), "a space after each comma"),
        (("plan", "eq", r'"\u0000"'), "NUL"),
        (("createdAt", "gt", "14/03/2026"), "Must be a date"),
    ]:
        form = marketing.post(f"{LIST}add/", typed(row)).context["form"]
        assert advice in form.errors["conditions"][0], row


@pytest.mark.parametrize("op", ["eq", "in", "gt", "contains"])
def test_a_stored_condition_comes_back_from_the_form_unchanged(op):
    values = ["true", "5", 5, 1e-7, -2.5, "a, b", " a", '"a"', 'a"b', "", "a\nb", "2026-03-14", "é"]
    for value in [values] if op == "in" else values:
        stored = [conditions.clean("attributes.email", op, value)]
        assert list(conditions_field.read(conditions_field.as_rows(stored))) == stored


def test_the_form_offers_the_attributes_counts_each_condition_and_warns(api, marketing):
    gold = people(api, 4, plan="gold", vip="TRUE")
    people(api, 3, plan="silver")
    api.call("PUT", "/lists/buyers", {"userIds": gold[:2]})

    def reach(*rows, **more):
        return text_of(marketing.post(f"{LIST}reach/", typed(*rows) | more))

    page = marketing.get(f"{LIST}add/").text
    assert all(f'<option value="{name}">' in page for name in ("plan", "vip", "createdAt"))
    counted = reach(("plan", "eq", "silver"), ("vip", "eq", "true", "or"))
    assert "7 In the audience" in counted
    assert counted.endswith("plan is silver 3 vip is true 4")
    buyers = models.RecipientList.objects.get().pk
    assert reach(("vip", "eq", "true"), source="list", recipient_list=buyers).endswith("true 2")
    assert "Nobody meets “plan is Gold”. Its commonest values are “gold”, “silver”." in reach(
        ("plan", "eq", "Gold")
    )
    assert "“vip is not yes” leaves out nobody." in reach(("vip", "ne", "yes"))
    assert "attribute called “Plans”. Did you mean “plan”?" in reach(("Plans", "eq", "gold"))
    assert "Did you mean “email”?" in reach(("Email", "exists", ""))


def test_among_many_people_a_count_is_marked_as_a_guess_and_sign_ups_do_not_shake_it(marketing):
    def add(first, last):
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO notifier_recipient (user_id, attributes) SELECT n, "
                "jsonb_build_object('rare', hashint4(n) %% 50 = 0) FROM generate_series(%s, %s) n",
                [first, last],
            )

    def reach():
        rows = [("rare", "eq", "true"), ("rare", "eq", "maybe", "or")]
        return text_of(marketing.post(f"{LIST}reach/", typed(*rows)))

    add(1, 50_150)
    before, sampled = reach(), Selection().sample(None).keys
    add(50_151, 50_160)

    assert "rare is true ≈" in before
    assert f"Nobody in a sample of {len(sampled):,} meets “rare is maybe”" in before
    assert 15_000 < len(sampled) <= 20_000
    assert Selection().sample(None).keys == sampled
