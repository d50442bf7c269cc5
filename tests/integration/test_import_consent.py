"""Opt-outs in files of people, and the warnings about those that are not honoured."""

import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from notifier.imports import background
from notifier.imports.loading import ids
from notifier.models import Preference, PreferenceChange, Recipient
from notifier.models.uploads import Upload
from tests.harness.campaigns import Campaign, once_each, received
from tests.harness.staff import staff_client, text_of
from tests.integration.test_imports import faults, send
from tests.integration.test_uploads import USERS, on_batch, queue


def send_json(api, *rows):
    return send(api, "\n".join(map(json.dumps, rows)), "application/x-ndjson")


def off(user_id):
    rows = Preference.objects.filter(recipient__user_id=user_id, enabled=False)
    return {f"{row.type_key}:{row.get_channel_display().lower()}" for row in rows}


def choice(type, channel, enabled):
    return {"type": type, "channel": channel, "enabled": enabled}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("marketing:email|*:sms", {"marketing:email", "*:sms"}),
        ('"Marketing : EMAIL, weekly_digest:push;"', {"marketing:email", "weekly_digest:push"}),
        ("marketing:email|*:email|*:email", {"*:email"}),
        ("marketing", {"marketing:push", "marketing:email", "marketing:sms"}),
        ("*:*", {"*:push", "*:email", "*:sms"}),
        ("TRUE", {"*:push", "*:email", "*:sms"}),
        ("false", set()),
        ("none", set()),
    ],
)
def test_an_opt_out_is_read_as_people_write_it(api, cell, expected):
    report = send(api, f"userId,Opt-out\n1,{cell}\n")

    assert report == {"created": 1, "updated": 0, "duplicates": 0, "refused": []}
    assert {item for item in off("1") if item.endswith(("push", "email", "sms"))} == expected


def test_a_key_may_hold_a_colon_and_capitals(api):
    api.call("PUT", "/types/Shop:News", api.get("/types/weekly_digest") | {"key": "Shop:News"})
    send(api, "userId,optOut\n1,Shop:News:email\n")

    assert off("1") == {"Shop:News:email"}


@pytest.mark.parametrize("batch_rows", [2, 5000])
def test_a_campaign_passes_over_whoever_opted_out(api, sandbox, workers, monkeypatch, batch_rows):
    monkeypatch.setattr(ids, "BATCH_ROWS", batch_rows)
    send(
        api,
        "userId,email,optOut\na,a@example.com,marketing:email\nb,b@example.com,*:sms\n"
        "a,,\nc,c@example.com,\nc,,*:email\ntwin,A@example.com,\n",
    )
    Campaign(api, {"all": True}, "email").start().reaches("finished", workers)

    assert received(sandbox) == once_each(["b"])


def test_the_history_has_the_source_and_a_repeat_adds_nothing(api):
    for _ in range(2):
        send(api, "userId,optOut\n1,marketing:email|*:sms\n")
    changes = api.get("/users/1")["preferenceChanges"]

    assert sorted((c["type"], c["enabled"]) for c in changes) == [
        ("*", False),
        ("marketing", False),
    ]
    assert all(change["source"].startswith("import (API: ") for change in changes)


def test_a_repeat_switches_off_again_what_was_switched_on_since(api):
    send(api, "userId,optOut\n1,marketing:email\n")
    api.prefer({"userId": "1"}, "marketing", "email", True)
    send(api, "userId,optOut\n1,\n")
    assert off("1") == set()

    send(api, "userId,optOut\n1,marketing:email\n")
    assert off("1") == {"marketing:email"}
    assert PreferenceChange.objects.count() == 3


def test_json_brings_devices_and_switches_nothing_on(api):
    send(api, "userId,optOut\n1,marketing:push\n")
    devices = [{"token": "t1", "platform": "fcm"}, {"token": "t2", "platform": "apns", "app": "a"}]
    preferences = [choice("marketing", "push", True), choice("marketing", "email", False)]
    row = {"userId": 1, "devices": devices, "PREFERENCES": preferences, "optOut": ["*:sms"]}
    report = send_json(api, row | {"pushToken": "t3"})
    user = api.get("/users/1")

    assert "warnings" not in report
    assert off("1") == {"marketing:push", "marketing:email", "*:sms"}
    assert [(d["token"], d["platform"], d["app"]) for d in user["devices"]] == [
        ("t1", "fcm", None),
        ("t2", "apns", "a"),
        ("t3", "fcm", None),
    ]
    assert user["attributes"] == {}


def test_devices_and_preferences_of_another_shape_stay_attributes(api):
    own = {"devices": ["iPhone"], "preferences": {"theme": "dark"}}
    send_json(api, {"userId": 1} | own)
    send(api, "userId,Devices,Preferences\n2,3,vegan\n")

    assert api.get("/users/1")["attributes"] == own
    assert api.get("/users/2")["attributes"] == {"devices": "3", "preferences": "vegan"}


@pytest.mark.parametrize(
    ("more", "field", "words"),
    [
        ({"optOut": "marketting:email"}, "optOut", "No type is called “marketting”"),
        ({"optOut": "marketing:emial"}, "optOut", "The channels are push, email, sms"),
        ({"optOut": "marketing:email|login_code:sms"}, "optOut", "mandatory"),
        ({"optOut": {"marketing": True}}, "optOut", "Must be a string"),
        ({"optOut": "*|" * 101}, "optOut", "May hold 100"),
        ({"optOut": "|"}, "optOut", "such as marketing:email"),
        ({"optOut": "*", "phone": "12"}, "phone", "country code"),
        ({"optOut": "*", "devices": [{"platform": "fcm"}]}, "devices", "with a token"),
        ({"optOut": "*", "userId": None}, "userId", "Is missing"),
        ({"preferences": [choice("news", "email", False)]}, "optOut", "No type is called"),
        ({"preferences": [choice("marketing", "fax", False)]}, "preferences", "A channel is"),
        ({"preferences": [{"type": "marketing", "enabled": False}]}, "preferences", "a channel"),
    ],
)
def test_an_opt_out_that_is_not_saved_is_refused_and_warned_of(api, more, field, words):
    report = send_json(api, {"userId": "ok", "optOut": "*:sms"}, {"userId": "bad"} | more)

    assert faults(report) == [(2, field)]
    assert words in report["refused"][0]["error"]
    assert report["warnings"][0].startswith("An optOut or preference was refused with row 2")
    assert [person.user_id for person in Recipient.objects.all()] == ["ok"]
    assert off("ok") == {"*:sms"}


def test_only_a_refused_row_that_may_hold_an_opt_out_is_warned_of(api):
    harmless = send(api, "userId,email,optOut\n1,nobody,\n2,,*:sms\n")
    broken = send(api, "userId,name,optOut\n1,Smith, Ann,marketing:email\n2,Bo,\n")

    assert "warnings" not in harmless
    assert broken["warnings"][0].startswith("Any optOut in row 2 could not be read")


@pytest.mark.parametrize(
    ("heading", "stays", "left"),
    [
        ("status", "subscribed", "unsubscribed"),
        ("Member Status", "active", "Cleaned"),
        ("Email Marketing Consent", "SUBSCRIBED", "NEVER_SUBSCRIBED"),
        ("State", "Texas", "opted-out"),
        ("unsubscribed", "false", "true"),
        ("UNSUB_TIME", "", "2026-01-05 10:00:00"),
        ("Opted out of email", "No", "Yes"),
        ("optOuts", "", "marketing:email"),
        ("Do Not Contact", "0", "1"),
        ("hard_bounced", "N", "Y"),
        ("Accepts Marketing", "yes", "no"),
        ("sms_opt_in", "TRUE", "FALSE"),
        ("subscribed", "1", "0"),
        ("SMS", "+12025550143", "no"),
    ],
)
def test_a_column_that_looks_like_consent_heads_the_report(api, heading, stays, left):
    assert "warnings" not in send(api, f"userId,{heading}\n1,{stays}\n")
    report = send(api, f"userId,{heading}\n1,{stays}\n2,{left}\n")

    assert next(iter(report)) == "warnings"
    [warning] = report["warnings"]
    assert f"“{left}” or the like in row 3" in warning
    assert "optOut" in warning


@pytest.mark.parametrize(
    "more",
    [
        {"unsubscribed": True},
        {"unsubscribed": True, "preferences": [choice("*", "sms", True) | {"mandatory": False}]},
        {"attributes": {"optOut": "marketing:email"}},
        {"preferences": {"marketing": {"email": False}}},
    ],
)
def test_consent_in_json_that_is_not_honoured_is_warned_of(api, more):
    assert "looks like consent" in send_json(api, {"userId": 1} | more)["warnings"][0]


def test_no_warning_for_harmless_columns_or_for_rows_that_also_opt_out(api):
    report = send(
        api,
        "userId,status,optOut,payment_status,unsubscribe_url,vip\n"
        "1,unsubscribed,marketing:email,,,\n2,gold,,declined,https://example.com/u,false\n",
    )

    assert "warnings" not in report


def test_the_command_prints_warnings_first(tmp_path):
    file, output = tmp_path / "users.csv", io.StringIO()
    file.write_text("userId,email,status,optOut\n1,nobody,,\n2,,unsubscribed,\n3,,,*:sms\n")
    call_command("import_users", file, stdout=output)

    assert output.getvalue().startswith("WARNING: The column status looks like consent")
    assert PreferenceChange.objects.get().source == "import (command line)"


def test_the_command_warns_also_when_it_fails(tmp_path):
    file, output = tmp_path / "users.csv", io.StringIO()
    file.write_text("userId,optOut\n1,news:email\n")
    with pytest.raises(CommandError, match="Every row was refused"):
        call_command("import_users", file, stdout=output)

    assert output.getvalue().startswith("WARNING: An optOut or preference was refused")


def test_an_upload_shows_its_warnings_as_text_above_its_counts(workers):
    client = staff_client()
    file = SimpleUploadedFile("a.csv", b"No,status,optOut\n1,<b>unsubscribed,\n2,,*:sms\n")
    page = client.post(USERS, {"file": file, "idColumn": "No"}).url
    workers.step()
    words = text_of(client.get(page))

    assert words.index("“<b>unsubscribed”") < words.index("Created")
    assert "Finished, with a warning" in client.get("/admin/notifier/upload/").text
    assert PreferenceChange.objects.get().source.endswith(f"by {client.user.username})")


def test_an_upload_that_resumes_keeps_its_warnings(monkeypatch):
    def fail():
        raise OperationalError("The connection was lost.")

    queue("userId,optOut\n1,news:email\n2,*:sms\n3,*:sms\n4,\n")
    on_batch(monkeypatch, 2, fail)
    background.import_all()
    assert Upload.objects.get().state == Upload.State.RUNNING
    background.import_all()

    upload = Upload.objects.get()
    assert (upload.state, upload.counts["created"], upload.refused) == ("finished", 3, 1)
    assert "refused with row 2," in upload.warnings[0]
    assert PreferenceChange.objects.count() == 2


def test_opt_outs_cost_no_query_for_each_person_and_none_without_them(api):
    def queries(size, opt_out):
        rows = "".join(f"{size}-{n},{size}-{n}@example.com,{opt_out}\n" for n in range(size))
        with CaptureQueriesContext(connection) as captured:
            send(api, "userId,email,optOut\n" + rows)
        return [query["sql"] for query in captured]

    assert not [sql for sql in queries(3, "") if "preference" in sql or "notificationtype" in sql]
    assert len(queries(2, "*:email")) == len(queries(200, "*:email"))


@pytest.mark.parametrize(
    ("opt_out", "warned"), [("*:sms", True), ("marketing:push", True), ("marketing:email", False)]
)
def test_an_opt_out_on_another_channel_does_not_silence_the_warning(api, opt_out, warned):
    text = f"userId,email,status,optOut\nann,ann@example.com,unsubscribed,{opt_out}\n"
    report = api.call("POST", "/users/import", raw=text, content_type="text/csv")

    assert ("warnings" in report) == warned
