"""The FCM stand-in refuses what Google's published schema refuses."""

import json
from importlib.resources import files

import pytest

from notifier.channels import push
from notifier.sandbox import fcm_schema
from notifier.sandbox.wire import camel_case

TYPES = {"string": str, "boolean": bool, "integer": int, "number": float}
FORMATS = {"google-duration": fcm_schema.DURATION, "google-datetime": fcm_schema.TIMESTAMP}


def shape_of(node, schemas):
    node = schemas.get(node.get("$ref"), node)
    if "enum" in node:
        return set(node["enum"])
    if node["type"] == "array":
        return [shape_of(node["items"], schemas)]
    if values := node.get("additionalProperties"):
        return dict if values["type"] == "any" else {"*": shape_of(values, schemas)}
    if node["type"] == "object":
        return {name: shape_of(field, schemas) for name, field in node["properties"].items()}
    return FORMATS.get(node.get("format")) or TYPES[node["type"]]


def test_the_stand_ins_fields_are_those_of_googles_discovery_document():
    document = files("googleapiclient") / "discovery_cache/documents/fcm.v1.json"
    schemas = json.loads(document.read_text())["schemas"]

    assert shape_of(schemas["SendMessageRequest"], schemas) == fcm_schema.REQUEST


@pytest.mark.parametrize(
    ("fcm", "named"),
    [
        ({"android": {"notification": {"chanel_id": "a"}}}, "chanel_id"),
        ({"notification": {"sound": "default"}}, "sound"),
        ({"android": {"priority": "urgent"}}, "android.priority"),
        ({"android": {"notification": {"sticky": "yes"}}}, "sticky"),
        ({"android": {"notification": {"vibrate_timings": [1]}}}, "vibrate_timings"),
        ({"android": {"notification": {"channel_id": "a", "channelId": "b"}}}, "twice"),
        ({"data": {"count": 1}}, "data.count"),
        ({"apns": {"headers": {"apns-priority": 5}}}, "apns-priority"),
        ({"webpush": {"fcm_options": {"link": "http://example.com"}}}, "HTTPS"),
    ],
)
def test_a_wrong_field_is_refused_by_name(adapter, send, fcm, named):
    outcome = send(adapter("android"), "token", parts={"fcm": fcm})

    assert outcome.result == "rejected"
    assert named in outcome.detail


def test_a_template_may_use_exactly_the_fields_that_fcm_has():
    for path, names in push.FCM_FIELDS.items():
        shape = fcm_schema.REQUEST["message"]
        for step in filter(None, path.split(".")):
            shape = shape[camel_case(step)]

        assert set(map(camel_case, names.split())) == set(shape), path
