"""Digests on staff's pages."""

import pytest
from django.contrib.auth.models import Permission

from notifier.admin.live_preview import example_variables
from notifier.admin.on_call import type_digest
from notifier.admin.support import resending
from notifier.errors import Conflict
from notifier.models import NotificationType, Recipient
from tests.harness.digests import digest_of, gathering, stored
from tests.harness.staff import form_data, staff_client, text_of

WEEKLY = {"at": "09:00", "days": ["mon", "thu"], "key": "contest", "maxItems": 5}


def type_page(key):
    return f"/admin/notifier/notificationtype/{NotificationType.objects.get(key=key).pk}/change/"


def person_page(user):
    return f"/admin/notifier/recipient/{Recipient.objects.get(user_id=user['userId']).pk}/change/"


def test_staff_edit_a_digest_by_the_apis_rules(api):
    key, staff = gathering(api, digest=WEEKLY), staff_client("On-call")
    form = form_data(staff.get(type_page(key)))

    def save(**changes):
        response = staff.post(type_page(key), form | changes)
        return api.get(f"/types/{key}")["digest"] if response.status_code == 302 else response

    assert save() == WEEKLY
    assert "Fill in either" in text_of(save(digest_window="60"))
    assert "such as 22:30" in text_of(save(digest_at="nine"))
    assert "must go at once" in text_of(save(priority="1"))
    empty = {"digest_at": "", "digest_days": [], "digest_key": ""}
    form = form_data(staff.get(type_page(key)))
    assert save(**empty, digest_window="60") == {"windowSeconds": 60, "maxItems": 5}
    form = form_data(staff.get(type_page(key)))
    assert save(digest_window="", **{"templates-0-push-body": "{{ name }}"}) is None


def test_staff_who_may_only_view_see_the_digest(api):
    staff = staff_client("Support")
    staff.user.user_permissions.add(Permission.objects.get(codename="view_notificationtype"))
    page = text_of(staff.get(type_page(gathering(api, digest=WEEKLY))))

    assert "Gathers until 09:00, Mon, Thu, for each contest, with up to 5 items" in page


def test_the_editors_examples_have_what_the_wording_asks_of_an_item():
    source = "{{ items[0].a }}{% for i in items %}{{ i.b }}{% endfor %}{{ user.name }}"
    variables = example_variables(type_digest.examples(source))

    assert (variables["count"], variables["items"][2]) == (3, {"a": "<a 3>", "b": "<b 3>"})


def test_support_sees_one_line_that_opens_into_its_events(api, workers, sandbox):
    user, staff = api.user(timezone="Asia/Kolkata"), staff_client("Support")
    type = gathering(api, digest={"at": "09:00", "days": ["mon"], "maxItems": 2})
    bodies = [
        {"userId": user["userId"], "type": type, "idempotencyKey": n, "data": {"name": f"<b>{n}"}}
        for n in range(52)
    ]
    results = api.call("POST", "/notifications/batch", {"notifications": bodies})["results"]
    first, *_, last = [result["notificationId"] for result in results]
    api.call("DELETE", f"/notifications/{first}")

    page = staff.get(person_page(user))
    assert len(page.context["entries"]) == 1
    for words in ("waiting for Monday 09:00", "52 items, 1 of them left out", "And 2 more"):
        assert words in text_of(page)
    assert '{"name": "<b>49"}' in text_of(page)
    assert last not in text_of(page)
    assert last in text_of(staff.get(person_page(user), {"notification": stored(last).get().pk}))

    workers.skip_waits()
    workers.step()
    assert "51: <b>1 <b>2" in text_of(staff.get(person_page(user)))


def test_support_resends_a_whole_digest_and_no_single_event(api, workers, sandbox):
    user, type = api.user(), gathering(api)
    events = [api.notify(user, type, {"name": name}) for name in "ab"]
    workers.skip_waits()
    workers.step()
    assert "digest" in resending.obstacle(resending.record_of(stored(events[0]).get()))

    assert resending.resend(stored(digest_of(api, events[0])).get(), seen=0)
    workers.step()
    assert [message["body"] for message in sandbox.messages()] == ["2: a b "] * 2

    plain = {"digest": None, "templates": {"en": {"push": {"title": "T", "body": "{{ name }}"}}}}
    api.call("PUT", f"/types/{type}", api.get(f"/types/{type}") | plain)
    with pytest.raises(Conflict, match="wording has changed"):
        resending.resend(stored(digest_of(api, events[0])).get(), seen=1)
