"""The `digest` option of a type, and what it refuses."""

import pytest

from notifier.api import type_files
from notifier.models import Notification
from tests.harness.digests import gathering

WEEKLY = {"at": "18:30", "days": ["mon", "thu"], "key": "contest", "maxItems": 5}
FILE = {"filename": "a.txt", "contentType": "text/plain", "content": "YQ=="}


def test_the_option_comes_back_as_given_also_through_files(api, tmp_path):
    weekly, window = gathering(api, digest=WEEKLY), gathering(api)
    type_files.export(tmp_path)
    api.call("PUT", f"/types/{weekly}", api.get(f"/types/{weekly}") | {"digest": {"at": "09:00"}})
    type_files.apply(tmp_path, author="test")

    assert api.get(f"/types/{weekly}")["digest"] == WEEKLY
    assert api.get(f"/types/{window}")["digest"] == {"windowSeconds": 3600, "maxItems": 100}
    assert type_files.apply(tmp_path, author="test") == ""


def test_an_option_that_makes_no_sense_is_refused_by_name(api):
    path = f"/types/{gathering(api)}"
    type = api.get(path)
    for change, field, words in [
        ({"digest": {}}, "digest", "either"),
        ({"digest": {"windowSeconds": 5, "at": "09:00"}}, "digest", "either"),
        ({"digest": {"windowSeconds": 0}}, "digest.windowSeconds", "1"),
        ({"digest": {"windowSeconds": 5, "days": ["mon"]}}, "digest.days", "`at`"),
        ({"digest": {"at": "9am"}}, "digest.at", "time of day"),
        ({"digest": {"at": "09:00", "days": ["monday"]}}, "digest.days[0]", "mon, tue"),
        ({"digest": {"at": "09:00", "maxItems": 1001}}, "digest.maxItems", "1000"),
        ({"priority": "critical"}, "digest", "critical"),
        ({"secret": True}, "digest", "secret"),
    ]:
        problem = api.request("PUT", path, type | change).json()
        assert (problem["status"], problem["field"]) == (422, field)
        assert words in problem["detail"]


@pytest.mark.parametrize(
    ("key", "words"), [("order_shipped", "items[0].orderId"), ("lineup_alert", "audiences")]
)
def test_a_type_that_is_not_written_for_digests_cannot_gather(api, key, words):
    type = api.get(f"/types/{key}") | {"digest": {"windowSeconds": 60}}

    assert words in api.request("PUT", f"/types/{key}", type).json()["detail"]


def test_an_event_that_could_not_go_is_refused_by_name(api):
    body = "{{ items[0].name }}{% if count > 4 %}{% for i in items %}{{ i.team }}{% endfor %}{% endif %}"  # noqa: E501
    type = gathering(api, ["email"], body=body, digest=WEEKLY)
    data = {"name": "Ana", "team": "A", "contest": 7}
    request = {"userId": api.user()["userId"], "type": type, "idempotencyKey": "1", "data": data}
    for change, code, field in [
        ({"data": data | {"name": None}}, "missing_variable", "data.name"),
        ({"data": data | {"team": None}}, "missing_variable", "data.team"),
        ({"data": data | {"contest": None}}, "missing_variable", "data.contest"),
        ({"data": data | {"contest": [7]}}, "invalid", "data.contest"),
        ({"data": data | {"name": "x" * 70_000}}, "invalid", "data"),
        ({"to": {"email": "a@example.com"}}, "invalid", "to"),
        ({"attachments": [FILE]}, "invalid", "attachments"),
        ({"channels": ["sms"], "data": data | {"name": "x" * 1700}}, "template_error", "data"),
    ]:
        problem = api.request("POST", "/notifications", request | change).json()
        assert (problem["code"], problem["field"]) == (code, field)

    assert not Notification.objects.exists()


def test_a_preview_takes_one_event_or_a_whole_digest(api):
    path = f"/types/{gathering(api, digest={'windowSeconds': 60, 'maxItems': 2})}/preview"

    def preview(data):
        return api.call("POST", path, {"data": data})["previews"][0]["content"]["body"].strip()

    assert preview({"name": "a", "items": [{"sku": 1}]}) == "1: a"
    assert preview({"items": [{"name": name} for name in "abc"]}) == "3: a b"
    assert preview({"items": [{"name": "a"}], "count": 12}) == "12: a"
    assert api.request("POST", path, {"data": {}}).json()["field"] == "data.name"
