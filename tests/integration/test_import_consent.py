"""Opt-outs in files of users and in lists: named outright, or told by another column."""

import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from notifier.codes import Channel
from notifier.imports import background
from notifier.imports.loading import ids
from notifier.models import Preference, PreferenceChange, Recipient, Suppression
from notifier.models.uploads import Upload
from tests.harness.campaigns import Campaign, once_each, received
from tests.harness.staff import staff_client, text_of
from tests.integration.test_imports import faults, send
from tests.integration.test_uploads import USERS, on_batch, queue


def send_json(api, *rows):
    return send(api, "\n".join(map(json.dumps, rows)), "application/x-ndjson")


def off(user_id):
    rows = Preference.objects.filter(recipient__user_id=user_id, enabled=False)
    return {f"{row.type_key}:{Channel(row.channel).code if row.channel else '*'}" for row in rows}


def choice(type, channel, enabled):
    return {"type": type, "channel": channel, "enabled": enabled}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("marketing:email|*:sms", {"marketing:email", "*:sms"}),
        ('"Marketing : EMAIL, weekly_digest:push;"', {"marketing:email", "weekly_digest:push"}),
        ("marketing:email|*:email|*:email", {"marketing:email", "*:email"}),
        ("marketing", {"marketing:*"}),
        ("*:*", {"*:*"}),
        ("Email", {"*:email"}),
        ("sms|whatsapp|marketing", {"*:sms", "*:whatsapp", "marketing:*"}),
        ("TRUE", {"*:*"}),
        ("nein", set()),
        ("N/A", set()),
        ("false", set()),
        ("none", set()),
    ],
)
def test_an_opt_out_is_read_as_people_write_it(api, cell, expected):
    report = send(api, f"userId,Opt-out\n1,{cell}\n")

    assert report == {
        "created": 1,
        "updated": 0,
        "duplicates": 0,
        "optedOut": int(bool(expected)),
        "refused": [],
    }
    assert off("1") == expected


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

    assert report["optedOut"] == 1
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
        ({"optOut": "marketting:email"}, "optOut", "No type or category is called “marketting”"),
        ({"optOut": "marketing:emial"}, "optOut", "The channels are push, email, sms"),
        ({"optOut": "marketing:email|login_code:sms"}, "optOut", "mandatory"),
        ({"optOut": {"marketing": True}}, "optOut", "Must be a string"),
        ({"optOut": "*|" * 101}, "optOut", "May hold 100"),
        ({"optOut": "|"}, "optOut", "such as marketing:email"),
        ({"optOut": "*", "phone": "12"}, "phone", "country code"),
        ({"optOut": "*", "devices": [{"platform": "fcm"}]}, "devices", "with a token"),
        ({"optOut": "*", "userId": None}, "userId", "Is missing"),
        ({"preferences": [choice("news", "email", False)]}, "optOut", "No type or category"),
        ({"preferences": [choice("marketing", "fax", False)]}, "preferences", "A channel is"),
        ({"preferences": [{"type": "marketing", "enabled": False}]}, "preferences", "a channel"),
    ],
)
def test_an_opt_out_that_is_not_saved_is_refused(api, more, field, words):
    report = send_json(api, {"userId": "ok", "optOut": "*:sms"}, {"userId": "bad"} | more)

    assert faults(report) == [(2, field)]
    assert words in report["refused"][0]["error"]
    assert [person.user_id for person in Recipient.objects.all()] == ["ok"]
    assert off("ok") == {"*:sms"}


def put_list(api, text, key="news"):
    return api.request("PUT", f"/lists/{key}", raw=text, content_type="text/csv")


def mailed(api, sandbox, workers, audience=None):
    Campaign(api, audience or {"all": True}, "email").start().reaches("finished", workers)
    return received(sandbox)


@pytest.mark.parametrize("kind", ["users", "list"])
@pytest.mark.parametrize(
    ("heading", "stays", "left"),
    [("Status", "subscribed", "unsubscribed"), ("Accepts Marketing", "yes", "no")],
)
def test_whoever_has_left_is_opted_out_and_counted(
    api, sandbox, workers, kind, heading, stays, left
):
    text = f"userId,email,{heading}\na,a@example.com,{stays}\nb,b@example.com,{left}\n"
    if kind == "list":
        send(api, "userId,email\na,a@example.com\nb,b@example.com\n")
    report = send(api, text) if kind == "users" else put_list(api, text).json()

    assert (report["optedOut"], report["refused"]) == (1, [])
    assert (off("a"), off("b")) == (set(), {"marketing:*"})
    assert PreferenceChange.objects.count() == 1
    assert [change["kind"] for change in api.get("/changes")["changes"]] == ["preference"]
    assert mailed(api, sandbox, workers) == once_each(["a"])


def test_a_file_never_opts_anyone_in(api):
    send(api, "userId,Accepts Email Marketing\n1,no\n1,yes\n")
    send(api, "userId,Accepts Email Marketing,Status\n1,yes,subscribed\n")
    put_list(api, "userId,Status\n1,subscribed\n")

    assert off("1") == {"marketing:email"}


def test_a_bounce_or_a_complaint_in_a_file_of_people_stops_no_login_code(api):
    send(api, "userId,email,Status\n1,a@example.com,bounced\n2,b@example.com,complained\n")

    assert (off("1"), off("2")) == ({"marketing:email"}, {"*:email"})
    assert not Suppression.objects.exists()


def test_an_ambiguous_cell_refuses_its_row(api):
    report = send(api, "userId,Accepts Marketing,partner_marketing\n1,maybe,\n2,,no\n3,yes,yes\n")

    assert faults(report) == [(2, "accepts_marketing"), (3, "partner_marketing")]
    assert (report["created"], report["optedOut"]) == (1, 0)


@pytest.mark.parametrize("is_known", [True, False], ids=["known", "added later"])
@pytest.mark.parametrize(
    "row",
    [
        b"b,,12,,unsubscribed,",
        b"b,nobody,,,unsubscribed,",
        b",b@example.com,,,unsubscribed,",
        b"1.2E+10,B@example.com,,,unsubscribed,",
        b"b,,,Jos\0,unsubscribed,",
        b"b,,," + b"x" * 20_000 + b",unsubscribed,",
        b"b,,,,unsubscribed,|",
        b"b,,,,,marketing:email|no_such_type",
    ],
    ids=lambda row: repr(row[:24]),
)
def test_a_refused_row_still_opts_out(api, sandbox, workers, row, is_known):
    def add_b():
        api.call("PUT", "/users/b", {"email": "b@example.com"})

    if is_known:
        add_b()
    report = send(api, b"userId,email,phone,name,Status,optOut\na,a@example.com,,,,\n" + row)
    assert Recipient.objects.count() == 1 + is_known
    add_b()

    assert [refused["row"] for refused in report["refused"]] == [3]
    assert (report["created"], report["updated"], report["optedOut"]) == (1, 0, 1)
    assert mailed(api, sandbox, workers) == once_each(["a"])


@pytest.mark.parametrize("kind", ["users", "list"])
@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("Opt Out", "asked by phone", {"marketing:*"}),
        ("Opt Out", "marketting:email", {"marketing:email"}),
        ("Opt Out", "#REF!", {"marketing:*"}),
        ("Opt Out", "|", {"marketing:*"}),
        ("Unsubscribed", "ask Bo", {"marketing:*"}),
        ("sms_opt_in", "nope", {"marketing:sms"}),
        ("Opt Out", "login_code", set()),
        ("partner_marketing", "no", set()),
    ],
)
def test_a_cell_of_consent_that_cannot_be_read_opts_an_existing_user_out(
    api, kind, heading, cell, expected
):
    send(api, "userId\nknown\n")
    text = f"userId,{heading}\nknown,{cell}\nnew,{cell}\n"
    if kind == "users":
        report = send(api, text)
        assert (len(report["refused"]), report["optedOut"]) == (2, len(expected))
    else:
        assert put_list(api, text).status_code == 422
    send(api, "userId\nnew\n")

    assert (off("known"), off("new")) == (expected, set())


def test_a_row_whose_cells_have_slipped_opts_nobody_out(api):
    send(api, "userId\n200\n")
    report = send(api, "amount,userId,subscribed\n1,200,0,yes\n")

    assert (faults(report), report["optedOut"], off("200")) == ([(2, "")], 0, set())


def test_a_list_opts_out_by_mailbox_also_where_nobody_has_it_yet(api, sandbox, workers):
    send(api, "userId,email\na,a@example.com\nb,b@example.com\n")
    text = "Email Address,Unsubscribed\na@example.com,\nB@example.com,yes\nc@example.com,yes\n"
    report = put_list(api, text).json()
    send(api, "userId,email\nc,c@example.com\n")

    assert (report["size"], report["optedOut"], faults(report)) == (2, 2, [(4, "email")])
    assert PreferenceChange.objects.get().source.startswith("list news (API: ")
    assert mailed(api, sandbox, workers) == once_each(["a"])


@pytest.mark.parametrize(("heading", "cell"), [("subscribed", "maybe"), ("optOut", "marketting")])
def test_an_ambiguous_cell_refuses_the_whole_list_and_loses_no_opt_out(api, heading, cell):
    send(api, "userId\na\nb\nc\n")
    put_list(api, "userId\na\n")
    answer = put_list(api, f"userId,{heading},Status\nb,{cell},\nc,,unsubscribed\n")

    assert answer.status_code == 422
    assert answer.json()["detail"].startswith(f"The list was not changed. Row 2, {heading}: ")
    assert (api.get("/lists/news")["size"], off("a")) == (1, set())
    assert off("b") == off("c") == {"marketing:*"}


def test_a_member_who_is_added_may_have_left_too(api):
    send(api, "userId\na\nb\n")
    put_list(api, "userId\na\n")
    change = {"add": [{"userId": "b", "sms_opt_in": False}]}
    report = api.call("POST", "/lists/news/members", change)

    assert (report["added"], report["optedOut"], off("b")) == (1, 1, {"marketing:sms"})


def test_the_command_counts_opt_outs(tmp_path):
    file, output = tmp_path / "users.csv", io.StringIO()
    file.write_text("userId,status,optOut\n1,,\n2,unsubscribed,\n3,,*:sms\n")
    call_command("import_users", file, stdout=output)

    assert output.getvalue() == "3 created, 0 updated, 0 duplicates, 2 opted out, 0 refused\n"
    assert {change.source for change in PreferenceChange.objects.all()} == {"import (command line)"}


def test_the_command_fails_if_it_saved_nothing_but_opt_outs(tmp_path):
    file, output = tmp_path / "users.csv", io.StringIO()
    file.write_text("userId,phone,optOut\n1,12,marketing\n")
    with pytest.raises(CommandError, match="Every row was refused"):
        call_command("import_users", file, stdout=output)

    assert "1 opted out, 1 refused" in output.getvalue()


@pytest.mark.parametrize("form", [USERS, "/admin/campaigns/recipientlist/add/"])
def test_an_uploads_page_counts_opt_outs(api, workers, form):
    send(api, "userId\n1\n2\n")
    client = staff_client()
    file = SimpleUploadedFile("a.csv", b"userId,status\n1,unsubscribed\n2,\n")
    page = client.post(form, {"file": file, "target": "news"}).url
    workers.step()

    assert "<strong>1</strong>Opted out" in client.get(page).text
    assert PreferenceChange.objects.get().source.endswith(f"by {client.user.username})")


def test_an_upload_that_resumes_counts_each_opt_out_once(monkeypatch):
    def fail():
        raise OperationalError("The connection was lost.")

    queue("userId,phone,optOut\n1,12,*\n2,,*:sms\n3,,*:sms\n4,12,*\n5,,\n6,12,*\n")
    on_batch(monkeypatch, 2, fail)
    background.import_all()
    assert Upload.objects.get().state == Upload.State.RUNNING
    background.import_all()

    upload = Upload.objects.get()
    assert (upload.state, upload.refused) == ("finished", 3)
    assert upload.counts == {"created": 3, "updated": 0, "duplicates": 0, "opted out": 5}
    assert PreferenceChange.objects.count() == 2


def test_an_upload_that_version_1_began_starts_again_for_its_opt_outs(api):
    send(api, "userId\n1\n")
    queue("userId,status\n1,unsubscribed\n2,\n")
    counts = {"created": 1, "updated": 0, "duplicates": 0}
    Upload.objects.update(state="running", starts=1, counts=counts, warnings=["Looks like consent"])
    background.import_all()

    upload = Upload.objects.get()
    assert (upload.state, upload.counts["created"], off("1")) == ("finished", 1, {"marketing:*"})
    page = staff_client().get(f"/admin/notifier/upload/{upload.pk}/change/")
    assert "Looks like consent" in text_of(page)


def test_opt_outs_cost_no_query_for_each_person_and_none_without_them(api):
    def queries(size, opt_out):
        rows = "".join(f"{size}-{n},{size}-{n}@example.com,{opt_out}\n" for n in range(size))
        with CaptureQueriesContext(connection) as captured:
            send(api, "userId,email,optOut\n" + rows)
        return [query["sql"] for query in captured]

    assert not [sql for sql in queries(3, "") if "notificationtype" in sql]
    assert len(queries(2, "*:email")) == len(queries(200, "*:email"))


def test_a_lists_opt_outs_cost_no_query_for_each_person(api):
    def queries(size):
        rows = "".join(f"{size}-{n},{size}-{n}@example.com,no\n" for n in range(size))
        send(api, "userId,email,vip\n" + rows)
        with CaptureQueriesContext(connection) as captured:
            assert (
                put_list(api, "userId,email,subscribed\n" + rows, size).json()["optedOut"] == size
            )
        return len(captured)

    assert queries(2) == queries(200)
