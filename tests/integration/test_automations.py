"""Marketing's pages for triggered types, on-call's tab, and what support reads."""

from datetime import timedelta

import pytest
from django.utils import timezone

from notifier.admin.automations import pages
from notifier.admin.display import when
from notifier.models import EventName, Notification, NotificationType, Recipient
from tests.harness.staff import form_data, said, staff_client, text_of
from tests.harness.triggers import (
    HOUR,
    event,
    fall_due,
    history,
    report,
    report_all,
    retrigger,
    triggered,
)

LIST = "/admin/notifier/automation/"
FORM = {
    "key": "come_back",
    "trigger_event": "opened",
    "trigger_after": "30 Days",
    "trigger_unless": "closed,\r\n\r\n left , ",
    "channels": ["1"],
    "channel_mode": "all",
    "ttl_seconds": "90min",
    "templates-0-locale": "en",
    "templates-0-push-title": "Hello",
    "templates-0-push-body": "Come back to {{ game }}",
}


@pytest.fixture
def marketing():
    return staff_client("Marketing")


def url_of(key, view="change", base=LIST):
    return f"{base}{NotificationType.objects.get(key=key).pk}/{view}/"


def test_a_new_one_is_paused_marketing_whatever_else_is_posted(api, marketing):
    smuggled = {"priority": "1", "mandatory": "on", "category": "matches", "paused": ""}
    mistakes = [
        {"key": "order_shipped"},
        {"key": "matches"},
        {"key": "two words"},
        {"trigger_event": ""},
        {"trigger_after": "30"},
        {"trigger_after": "367 days"},
        {"trigger_unless": "opened"},
        {"cap_count": "1"},
    ]
    for mistake in mistakes:
        form = marketing.post(f"{LIST}add/", FORM | mistake).context["adminform"].form
        assert list(form.errors) == [*mistake], mistake

    marketing.post(f"{LIST}add/", FORM | smuggled)

    type = api.get("/types/come_back")
    policy = [type[name] for name in ("priority", "category", "mandatory", "paused")]
    assert policy == ["bulk", "marketing", False, True]
    assert (type["ttlSeconds"], type["trigger"]) == (
        5400,
        {
            "event": "opened",
            "afterSeconds": 720 * HOUR,
            "unless": ["closed", "left"],
            "once": False,
        },
    )
    again = marketing.post(url_of("come_back"), form_data(marketing.get(url_of("come_back"))))
    assert said(again) == ["Nothing was changed, so there was nothing to save."]


def test_marketing_changes_only_triggered_bulk_types_that_people_can_leave(
    api, marketing, monkeypatch
):
    others = [triggered(api, priority="transactional"), triggered(api, mandatory=True)]
    others.append("weekly_digest")
    before = [api.get(f"/types/{key}") for key in others]

    for key in others:
        for view in ("change", "pause", "resume", "test", "end"):
            assert marketing.post(url_of(key, view), FORM).status_code == 302
    # As if each had changed its kind between being read and being locked.
    monkeypatch.setattr(pages.AutomationAdmin, "get_queryset", lambda self, _: self.model.objects)
    for view in ("change", "pause", "resume", "test", "end"):
        assert marketing.post(url_of(others[0], view), FORM).status_code == 403

    assert [api.get(f"/types/{key}") for key in others] == before
    assert text_of(marketing.get(LIST)).count("Edited by on-call") == 2
    assert staff_client("Support").get(LIST).status_code == 403


def test_an_edit_keeps_the_rest_and_asks_before_it_stops_anyone(api, marketing, workers):
    fallback = {"channel": "email", "afterSeconds": 60}
    key, [user] = triggered(api, fallback=fallback, category="tips", maxAttempts=2), api.crowd(1)
    report(api, user, "started")
    before, typed = api.get(f"/types/{key}"), form_data(marketing.get(url_of(key)))

    asked = marketing.post(url_of(key), typed | {"trigger_event": "opened"})
    assert "This cancels what waits after started: 1 in all" in text_of(asked)
    assert api.get(f"/types/{key}") == before
    marketing.post(url_of(key), form_data(asked))
    workers.tick()

    after = api.get(f"/types/{key}")
    changed = {name for name in after if after[name] != before[name]}
    assert changed == {"trigger", "templates", "version"}
    assert after["templates"]["en"].keys() == {"push", "email"}
    assert history(api, user) == [("cancelled", "trigger_changed")]
    marketing.post(url_of(key, "end"))
    assert api.get(f"/types/{key}")["trigger"] is None


def test_on_call_keeps_and_removes_a_trigger_and_makes_room_for_names(api):
    on_call, key = staff_client("On-call"), triggered(api, priority="transactional")
    url = url_of(key, base="/admin/notifier/notificationtype/")
    rule, typed = api.get(f"/types/{key}")["trigger"], form_data(on_call.get(url))

    assert "cannot have a trigger" in text_of(on_call.post(url, typed | {"secret": "on"}))
    on_call.post(url, typed | {"max_attempts": "3"})
    assert api.get(f"/types/{key}")["trigger"] == rule
    on_call.post(url, form_data(on_call.get(url)) | {"trigger_event": ""})
    assert api.get(f"/types/{key}")["trigger"] is None

    report(api, api.crowd(1)[0], "order-17")
    on_call.post(f"/admin/notifier/eventname/{EventName.objects.get().pk}/remove/")
    assert not EventName.objects.exists()


def test_the_page_orders_a_series_and_counts_each_step(api, marketing, workers):
    later = triggered(api, trigger={"afterSeconds": 48 * HOUR, "unless": ["payed"]})
    sooner, (a, b, c, d) = triggered(api), api.crowd(4)
    report_all(api, [event(a, "started", n=1), event(b, "started"), event(c, "started", n=1)])
    report(api, c, "paid")
    fall_due()
    workers.step()
    report(api, d, "started")

    text = text_of(marketing.get(LIST))

    first, second = text.split(f"1 hour {sooner}")[1].split(f"2 days {later}")
    assert "unless paid Test Pause 1 waiting 1 sent 1 stopped 0 skipped 1 failed" in first
    assert "`n` is missing" in first
    assert "1 waiting 2 sent 0 stopped 0 skipped 1 failed payed has not been reported" in second


def test_support_reads_when_it_is_due_or_why_it_did_not_go(api, workers):
    key, [user] = triggered(api, trigger={"unless": ["paid", "left"], "once": True}), api.crowd(1)
    page = f"/admin/notifier/recipient/{Recipient.objects.get().pk}/change/"
    support = staff_client("Support")
    report(api, user, "started", timezone.now() - timedelta(7), n=1)
    workers.step()
    report_all(api, [event(user, "started", n=1), event(user, "paid")])
    report(api, user, "started", n=1)
    due_at = timezone.localtime(Notification.objects.latest("pk").send_at)

    text = text_of(support.get(page))

    assert f"{key} After their event “started”" in text
    assert f"Due on {due_at:%A} {when(due_at)}, unless “paid” or “left” comes first" in text
    assert "Not sent: their event “paid” stopped it on" in text
    assert "Not sent: its event was reported so late that it had expired" in text
    retrigger(api, key, event="opened")
    report(api, user, "opened", n=1)
    fall_due()
    workers.step()
    text = text_of(support.get(page))
    assert "Not sent: its trigger was removed or given another event" in text
    assert f"{key} goes only once, and they had it on" in text
