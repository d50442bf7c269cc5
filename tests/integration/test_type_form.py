"""The form for a type has the API's defaults and its checks."""

import pytest

from notifier.codes import Channel, Priority
from notifier.models import NotificationType
from tests.harness.digests import gathering
from tests.harness.staff import form_data, said, staff_client, text_of

TYPES = "/admin/notifier/notificationtype/"


@pytest.fixture
def on_call():
    return staff_client("On-call")


def url_of(key):
    return f"{TYPES}{NotificationType.objects.get(key=key).pk}/change/"


@pytest.mark.parametrize("priority", Priority)
def test_a_new_type_is_the_same_from_the_form_as_from_the_api(api, on_call, priority):
    typed = {"key": "typed", "priority": priority.value, "channels": [Channel.SMS.value]}
    blank = form_data(on_call.get(f"{TYPES}add/"))
    on_call.post(f"{TYPES}add/", blank | typed | {"templates-0-sms-body": "Hello"})
    templates = {"en": {"sms": {"body": "Hello"}}}
    given = {"priority": priority.code, "channels": ["sms"], "templates": templates}

    assert api.call("PUT", "/types/put", given) | {"key": "typed"} == api.get("/types/typed")


def test_the_channels_order_can_be_changed_and_outlasts_an_error(api, on_call):
    url, order = url_of("payment_charged"), [str(Channel.SMS.value), str(Channel.EMAIL.value)]
    refused = on_call.post(url, form_data(on_call.get(url)) | {"channels": order, "cap_count": 1})

    on_call.post(url, form_data(refused) | {"cap_count": ""})

    assert api.get("/types/payment_charged")["channels"] == ["sms", "email"]


def test_a_digests_wording_is_refused_on_a_type_that_does_not_gather(api, on_call):
    key = gathering(api)
    version = NotificationType.objects.get(key=key).template_version_id
    stop = form_data(on_call.get(url_of(key))) | {"digest_window": ""}
    problem = api.request("PUT", f"/types/{key}", api.get(f"/types/{key}") | {"digest": None})
    assert (problem.status_code, problem.json()["field"]) == (422, "digest")
    assert problem.json()["detail"].removeprefix("digest: ") in text_of(
        on_call.post(url_of(key), stop)
    )

    assert (
        on_call.post(url_of(key), stop | {"templates-0-push-body": "{{ name }}"}).status_code == 302
    )

    page = f"/admin/notifier/templateversion/{version}/"
    assert "Restore this version" not in text_of(on_call.get(f"{page}change/"))
    assert "needs a digest's `items`" in said(on_call.post(f"{page}restore/"))[0]
    assert api.get(f"/types/{key}")["version"] == 2
