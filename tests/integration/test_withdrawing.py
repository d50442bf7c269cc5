"""Taking items back out of inboxes."""

from notifier.admin import groups
from notifier.inbox import documents
from notifier.models import Recipient
from tests.harness.api import in_seconds
from tests.harness.broadcasts import Broadcast, follow
from tests.harness.inbox import HELLO, bodies, inbox_campaign, inbox_type, items
from tests.harness.staff import Tab, staff_client, text_of


def shown(api, user_id):
    return len(items(api, user_id)), api.get(f"/users/{user_id}/inbox/unread")["count"]


def test_only_a_withdrawal_takes_an_item_away_and_support_still_sees_it(api, workers):
    user, type = api.user(), inbox_type(api, {"title": "", "body": "{{ n }}"})
    kept, wrong = (api.notify(user, type, {"n": n}) for n in ("kept", "wrong"))
    later = api.notify(user, type, {"n": "later"}, sendAt=in_seconds(600))
    workers.run_until(lambda: shown(api, user["userId"]) == (2, 2))

    api.call("DELETE", f"/notifications/{kept}")
    assert api.request("DELETE", f"/notifications/{kept}?withdraw=maybe").status_code == 422
    withdrawn = api.call("DELETE", f"/notifications/{wrong}", {"withdraw": True})
    for each in (wrong, later):
        api.call("DELETE", f"/notifications/{each}?withdraw=true")

    assert workers.finish(api, later)["status"] == "cancelled"
    assert (bodies(api, user["userId"]), shown(api, user["userId"])) == (["kept"], (1, 1))
    assert bodies(api, user["userId"], "?limit=1") == ["kept"]
    assert api.notification(wrong)["withdrawnAt"] == withdrawn["withdrawnAt"]
    assert "withdrawnAt" not in api.notification(kept)
    person = Recipient.objects.get()
    held = documents.export(person.pk)["inbox"]
    assert {item["body"]: bool(item["withdrawnAt"]) for item in held} == {
        "kept": False,
        "wrong": True,
    }
    page = staff_client(groups.SUPPORT).get(f"/admin/notifier/recipient/{person.pk}/change/")
    assert text_of(page).count("Withdrawn by its sender") == 1
    api.call("DELETE", f"/users/{user['userId']}")


def test_a_campaign_can_be_withdrawn_after_it_has_finished(api, workers):
    fans = api.crowd(3)
    kept, by_body, by_query, by_staff = (inbox_campaign(api, fans).start() for _ in range(4))
    for campaign in (kept, by_body, by_query, by_staff):
        campaign.reaches("finished", workers)

    kept.do("cancel")
    by_body.do("cancel", {"withdraw": True})
    answer = by_body.do("cancel", {"withdraw": True})
    by_query.do("cancel?withdraw=true")
    marketing = staff_client(groups.MARKETING)
    Tab(marketing, by_staff, "withdraw").submit()
    offered = ["Withdraw " in Tab(marketing, each, "change").text for each in (kept, by_staff)]

    assert [shown(api, fan) for fan in fans] == [(1, 1)] * 3
    assert offered == [True, False]
    assert (answer["state"], answer["counts"]["sent"]) == ("finished", 3)
    assert [entry["action"] for entry in answer["actions"]].count("withdrawn") == 1


def test_a_broadcast_can_be_withdrawn(api, workers):
    fans = api.crowd(2)
    follow(api, "news", add=fans)
    broadcast = Broadcast(api, inbox_type(api), topics=["news"])
    workers.run_until(lambda: all(items(api, fan) for fan in fans))

    assert api.call("DELETE", f"/broadcasts/{broadcast.id}?withdraw=true")["withdrawnAt"]

    assert [shown(api, fan) for fan in fans] == [(0, 0)] * 2


def test_a_digest_goes_with_the_last_of_its_items(api, workers):
    user, type = api.user(), inbox_type(api, HELLO, digest={"windowSeconds": 600})
    first, second, third = (api.notify(user, type) for _ in range(3))
    api.call("DELETE", f"/notifications/{first}")
    workers.skip_waits()
    workers.finish(api, third)

    api.call("DELETE", f"/notifications/{second}?withdraw=true")
    assert shown(api, user["userId"]) == (1, 1)
    api.call("DELETE", f"/notifications/{third}?withdraw=true")
    assert shown(api, user["userId"]) == (0, 0)
