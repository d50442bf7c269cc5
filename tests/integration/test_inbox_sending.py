"""The inbox as a channel: what reaches it, once, and what does not."""

import re
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone

from notifier import accounts
from notifier.deliveries import partitions
from notifier.housekeeping import retention
from notifier.models import Account, Lease, Notification, NotificationType, Recipient
from notifier.monitoring import backlog
from notifier.notifications import person_export
from notifier.people import erasures
from notifier.people.allowed import AllowedRecipients
from notifier.runtime.pools import POOLS
from notifier.sending import dispatch, inbox_items
from tests.harness.api import in_seconds, outcomes
from tests.harness.campaigns import Campaign, people
from tests.harness.digests import digest_of
from tests.harness.inbox import HELLO, bodies, inbox_campaign, inbox_type, items
from tests.harness.staff import staff_client, text_of

DELIVERED = ("inbox", "delivered", None)


def column(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return [row[0] for row in cursor.fetchall()]


def stored_text():
    own = column("SELECT own_parts FROM notifier_inboxitem WHERE own_parts IS NOT NULL")
    return "".join(own + column("SELECT parts FROM notifier_inboxtext"))


@pytest.fixture
def user(api):
    return api.user(tokens=[], email=None, phone=None)


def test_an_item_needs_no_address_and_no_provider(api, workers, user, settings):
    settings.NOTIFIER_PROVIDERS = ""
    accounts.forget()
    parts = {
        "title": "Order {{ id }}",
        "body": "<b>{{ id }}</b> & more\nनमस्ते",
        "url": "shop://orders/{{ id }}",
        "image": "https://example.com/{{ id }}.png",
        "data": {"from": "{{ id }}"},
    }
    type = inbox_type(api, parts)
    sent = workers.finish(api, api.notify(user, type, {"id": "7"}))

    [item] = items(api, user["userId"])
    assert outcomes(sent) == [DELIVERED]
    assert item == {
        "itemId": item["itemId"],
        "notificationId": sent["notificationId"],
        "type": type,
        "title": "Order 7",
        "body": "<b>7</b> & more\nनमस्ते",
        "url": "shop://orders/7",
        "image": "https://example.com/7.png",
        "data": {"from": "7"},
        "createdAt": item["createdAt"],
        "readAt": None,
    }
    [line] = api.get(f"/users/{user['userId']}/notifications")
    assert (line["channel"], line["status"]) == ("inbox", "delivered")


def test_a_backlog_of_pushes_behind_a_disabled_account_holds_up_no_item(api, workers):
    user, type = api.user(), inbox_type(api, channels=["push", "inbox"])
    accounts.current()
    Account.objects.update(disabled=True)
    accounts.forget()
    request = {"userId": user["userId"], "type": type, "channels": ["push"]}
    batch = [request | {"idempotencyKey": str(n)} for n in range(250)]
    api.call("POST", "/notifications/batch", {"notifications": batch})
    both = api.notify(user, type)

    workers.run_one("transactional.push")
    workers.run_one("transactional.push")

    assert outcomes(api.notification(both)) == [DELIVERED, ("push", "pending", None)]


def test_no_critical_worker_writes_an_item_and_no_queue_is_added(api, workers, user):
    sent = api.notify(user, inbox_type(api, priority="critical"))

    workers.step([pool for pool in POOLS if pool.startswith("critical")])
    waiting = {line.queue: line.waiting for line in backlog.by_queue()}
    assert waiting.keys() <= POOLS.keys()
    assert {queue for queue in waiting if waiting[queue]} == {"transactional.push"}
    assert outcomes(workers.finish(api, sent)) == [DELIVERED]


@pytest.mark.parametrize("dies_in", [(inbox_items, "write"), (dispatch.Dispatch, "_start")])
def test_a_worker_that_dies_on_either_side_of_the_commit_leaves_one_item(
    api, workers, user, monkeypatch, dies_in
):
    step = getattr(*dies_in)

    def die_after(*arguments):
        step(*arguments)
        raise SystemExit

    sent = api.notify(user, inbox_type(api))
    monkeypatch.setattr(*dies_in, die_after)
    with pytest.raises(SystemExit):
        workers.step()
    monkeypatch.undo()
    Lease.objects.update(expires_at=Now())

    assert outcomes(workers.finish(api, sent)) == [DELIVERED]
    assert bodies(api, user["userId"]) == ["Hello"]


def test_it_is_a_fallback_and_a_later_choice_and_spares_a_fallback(api, workers, sandbox, user):
    to_inbox = {"channel": "inbox", "afterSeconds": 600}
    types = [
        inbox_type(api, channels=["push"], fallback=to_inbox),
        inbox_type(api, channels=["push", "inbox"], channelMode="first"),
    ]
    for type in types:
        sent = workers.finish(api, api.notify(user, type))
        assert outcomes(sent) == [DELIVERED, ("push", "skipped", "no_address")]

    type = inbox_type(api, fallback={"channel": "push", "afterSeconds": 600})
    assert outcomes(workers.finish(api, api.notify(api.user(), type))) == [DELIVERED]
    assert (len(items(api, user["userId"])), sandbox.messages()) == (2, [])


def test_preferences_caps_and_cancelling_hold(api, workers, user):
    type = inbox_type(api, cap={"count": 1, "perSeconds": 600})

    def reason(**more):
        sent = api.notify(user, type, **more)
        if more:
            api.call("DELETE", f"/notifications/{sent}")
        return workers.finish(api, sent)["deliveries"][0]["reason"]

    api.prefer(user, "*", "inbox", False)
    assert reason() == "opted_out"
    api.prefer(user, type, "inbox", True)
    assert reason(sendAt=in_seconds(60)) == "cancelled"
    assert [reason(), reason()] == [None, "frequency_cap"]
    assert len(items(api, user["userId"])) == 1


def test_an_opt_out_covers_the_inbox_unless_it_names_another_channel(api, workers):
    rows = "userId,optOut\nevery-channel,true\nby-name,*:inbox\nmail-alone,*:email\n"
    api.call("POST", "/users/import", raw=rows, content_type="text/csv")
    ids = ["every-channel", "by-name", "mail-alone"]

    inbox_campaign(api, ids).start().reaches("finished", workers)

    assert [bodies(api, id) for id in ids] == [[], [], ["Hello"]]


def test_it_does_not_wait_for_quiet_hours(api, workers):
    start, end = (f"{timezone.now() + timedelta(hours=n):%H:%M}" for n in (-1, 1))
    user = api.user(timezone="UTC", quietHours={"start": start, "end": end})
    sent = api.notify(user, inbox_type(api, channels=["push", "inbox"], priority="bulk"))

    workers.step()

    assert outcomes(api.notification(sent)) == [DELIVERED, ("push", "pending", "quiet_hours")]


def test_staging_reaches_only_the_user_ids_that_it_allows(api, workers, user, settings):
    settings.NOTIFIER_ALLOWED_RECIPIENTS = AllowedRecipients.parse(user["userId"])
    type = inbox_type(api)

    sent = [workers.finish(api, api.notify(each, type)) for each in (user, api.user())]

    assert list(map(outcomes, sent)) == [[DELIVERED], [("inbox", "skipped", "not_allowed")]]


def test_a_secret_is_refused_wherever_it_could_enter(api, workers, user):
    def refusal(response):
        assert response.status_code == 422
        assert "A secret type cannot use the inbox" in response.json()["detail"]
        return response.json()["field"]

    key = inbox_type(api, channels=["push"], priority="bulk", secret=True)
    path, secret = f"/types/{key}", api.get(f"/types/{key}")
    fallback = {"channel": "inbox", "afterSeconds": 5}
    request = {"userId": user["userId"], "type": key, "idempotencyKey": "1", "channels": ["inbox"]}

    assert refusal(api.request("PUT", path, secret | {"channels": ["inbox"]})) == "channels"
    assert refusal(api.request("PUT", path, secret | {"fallback": fallback})) == "fallback.channel"
    assert refusal(api.request("POST", "/notifications", request)) == "channels"
    campaign = inbox_campaign(api, [user["userId"]])
    assert refusal(api.request("PATCH", campaign.path, {"type": key})) == "channel"
    NotificationType.objects.filter(key="marketing").update(secret=True)
    assert refusal(campaign.attempt("start")) == "channel"
    assert refusal(campaign.attempt("test", {"userIds": [user["userId"]]}))


def test_a_type_that_becomes_secret_hides_its_items_and_gets_no_more(api, workers, user):
    type = inbox_type(api)
    workers.finish(api, api.notify(user, type))
    waiting = api.notify(user, type)

    NotificationType.objects.filter(key=type).update(secret=True)

    assert outcomes(workers.finish(api, waiting)) == [("inbox", "failed", "template_error")]
    assert stored_text().count("Hello") == 1
    assert items(api, user["userId"]) == []
    assert api.get(f"/users/{user['userId']}/inbox/unread") == {"count": 0}


@pytest.mark.parametrize("link", ["javascript:alert(1)", " \tJavaScript:alert(1)", "data:,x"])
def test_a_link_that_can_run_a_script_is_refused(api, user, link):
    type = inbox_type(api, HELLO | {"url": "{{ link }}"})
    body = {"userId": user["userId"], "type": type, "idempotencyKey": "1", "data": {"link": link}}

    response = api.request("POST", "/notifications", body)

    assert response.status_code == 422
    assert "can run a script" in response.json()["detail"]


def test_what_a_campaign_shares_is_stored_once_and_the_rest_is_erased(api, workers):
    readers = [*people(api, 1100, name="Reader"), *people(api, 1, name="Zenobia", locale="de")]
    templates = {
        "en": {"inbox": {"title": "Hi {{ user.name }}", "body": "Half price"}},
        "de": {"inbox": {"title": "Hallo {{ user.name }}", "body": "Halber Preis"}},
    }
    campaign = inbox_campaign(api, readers)
    campaign.edit(templates=templates)
    campaign.start().reaches("finished", workers)

    assert campaign.counts == {"audience": 1101, "sent": 1101}
    assert [stored_text().count(text) for text in ("Half price", "Hi Reader")] == [1, 1100]
    [exported] = person_export.export(Recipient.objects.get(user_id=readers[-1]))["inbox"]
    assert (exported["title"], exported["body"]) == ("Hallo Zenobia", "Halber Preis")
    api.call("DELETE", f"/users/{readers[-1]}")
    assert "Zenobia" not in stored_text()


def test_a_lists_row_is_never_shared_text(api, workers, user):
    rows = f"userId,voucher\n{user['userId']},X-77\n"
    api.call("PUT", "/lists/winners", raw=rows, content_type="text/csv")
    parts = {"title": "Yours", "body": "{{ row.voucher }}"}
    inbox_campaign(api, {"listId": "winners"}, parts).start().reaches("finished", workers)
    assert bodies(api, user["userId"]) == ["X-77"]

    api.call("DELETE", f"/users/{user['userId']}")

    assert stored_text() == '{"title":"Yours"}'


def test_an_item_written_just_after_an_erasure_goes_too(api, workers, user, monkeypatch):
    claim = dispatch.claim

    def erase_first(*arguments):
        api.call("DELETE", f"/users/{user['userId']}")
        return claim(*arguments)

    campaign = inbox_campaign(api, [user["userId"]]).start()
    monkeypatch.setattr(dispatch, "claim", erase_first)
    campaign.reaches("finished", workers)
    erasures.finish_erasures()

    assert column("SELECT id FROM notifier_inboxitem") == []


def test_a_campaigns_failures_can_be_tried_again(api, workers, user):
    api.call("PUT", f"/users/{user['userId']}", {"attributes": {"name": "Asha"}})
    campaign = inbox_campaign(api, [user["userId"]], {"title": "", "body": "{{ user.name }}"})
    campaign.start()
    api.call("PUT", f"/users/{user['userId']}", {"attributes": None})
    campaign.reaches("finished", workers)
    assert campaign.counts == {"audience": 1, "failed": 1}

    api.call("PUT", f"/users/{user['userId']}", {"attributes": {"name": "Asha"}})
    campaign.do("retry-failed")
    workers.run_until(lambda: campaign.counts == {"audience": 1, "sent": 1})

    assert bodies(api, user["userId"]) == ["Asha"]


def test_a_day_without_its_partition_gets_one(api, workers, user):
    partitions.drop(timezone.now().date())

    assert outcomes(workers.finish(api, api.notify(user, inbox_type(api)))) == [DELIVERED]


def test_items_and_their_text_go_with_retention(api, workers, user):
    def start_campaign(body, days_ago):
        campaign = inbox_campaign(api, [user["userId"]], {"title": "", "body": body}).start()
        newest = Notification.objects.filter(pk=Notification.objects.latest("pk").pk)
        newest.update(day=timezone.now().date() - timedelta(days_ago))
        campaign.reaches("finished", workers)
        newest.update(expires_at=Now())

    start_campaign("Old", 92)
    start_campaign("Kept", 88)
    assert bodies(api, user["userId"]) == ["Kept", "Old"]

    retention.remove_old_history()

    assert bodies(api, user["userId"]) == ["Kept"]
    assert stored_text() == '{"body":"Kept"}'


def test_a_digest_is_one_item(api, workers, user):
    parts = {"title": "Joined", "body": "{{ count }}: {{ items | map(attribute='name') | join }}"}
    type = inbox_type(api, parts, digest={"windowSeconds": 3600})
    events = [api.notify(user, type, {"name": name}) for name in "abc"]
    workers.skip_waits()

    assert outcomes(workers.finish(api, events[0])) == [DELIVERED]
    [item] = items(api, user["userId"])
    assert (item["body"], item["notificationId"]) == ("3: abc", digest_of(api, events[0]))


def test_previews_and_support_show_an_item(api, workers, user):
    title = "Won{{ user.name | default('') }}"
    type = inbox_type(api, {"title": title, "body": "<i>{{ prize }}</i>"})
    [preview, _] = sorted(
        api.call("POST", f"/types/{type}/preview", {"data": {"prize": "Tea"}})["previews"],
        key=lambda preview: preview["channel"],
    )
    assert preview["content"] == {"title": "Won", "body": "<i>Tea</i>", "data": {}}
    workers.finish(api, api.notify(user, type, {"prize": "Tea"}))

    support = staff_client("Support")
    path = f"/admin/notifier/recipient/{Recipient.objects.get().pk}/change/"

    api.call("PUT", f"/users/{user['userId']}", {"attributes": {"name": "Renamed"}})
    page = support.get(path)
    assert "WonRenamed" not in text_of(page)
    assert "Put in their inbox, and not read" in text_of(page)
    assert "&lt;i&gt;Tea&lt;/i&gt;" in page.content.decode()
    for mark in ("read", "archive"):
        api.call("POST", f"/users/{user['userId']}/inbox/{mark}", {"all": True})
    assert re.search(r"inbox, and read on [^.]+\. Archived on", text_of(support.get(path)))


def test_each_variant_is_stored_once_and_the_holdout_gets_nothing(api, workers):
    variants = [
        {"name": name, "weight": 1, "templates": {"en": {"inbox": {"title": "", "body": name}}}}
        for name in ("First", "Second")
    ]
    campaign = Campaign(api, api.crowd(300), "inbox", variants=variants, holdoutPercent=20).start()
    counts = campaign.reaches("finished", workers)["counts"]

    assert len(column("SELECT id FROM notifier_inboxitem")) == counts["sent"] < 300
    assert [stored_text().count(name) for name in ("First", "Second")] == [1, 1]
