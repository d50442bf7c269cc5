"""Files as other products export them: no id column, and headings of their own."""

import io
import json
from urllib.parse import quote

import pytest
from django.core.management import call_command

from notifier.models import Recipient
from tests.integration.test_import_consent import off, send_json
from tests.integration.test_imports import faults, send

MAILCHIMP = (
    "Email Address,First Name,Last Name,Address,Phone Number,MEMBER_RATING,OPTIN_TIME,GMTOFF,"
    "TIMEZONE,LEID,TAGS\n"
    'ann@example.com,Ann,Lee,"1 High St  Leeds",+1 202 555 0143,2,"2026-03-05 14:22:01",\'-5,'
    'america/new_york,15,"""VIP"",""New"""\n'
    'bo@example.com,Bo,Ray,,(202) 555-0144,4,"2026-04-01 09:00:00",,,16,\n'
)
GOOGLE = (
    "First Name,Labels,E-mail 1 - Label,E-mail 1 - Value,Phone 1 - Label,Phone 1 - Value\n"
    "Ann,* myContacts ::: Club,* Home,ann@example.com ::: lee@example.com,Mobile,"
    "+1 202-555-0143 ::: +1 202-555-0199\n"
    "Bo,* myContacts,* Work,bo@example.com,Work,ext. 12\n"
)
OUTLOOK = (
    '"First Name","E-mail Address","E-mail 2 Address","Home Phone","Mobile Phone","Notes"\r\n'
    '"Ann","ann@example.com","","+1 (202) 555-0199","+1 (202) 555-0143","Two\r\nlines"\r\n'
    '"Bo","bo@example.com","","","",""\r\n'
)


def send_with_id(api, heading, text):
    path = f"/users/import?idColumn={quote(heading)}"
    return api.request("POST", path, raw=text, content_type="text/csv")


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        (MAILCHIMP, "Email Address"),
        (MAILCHIMP, "email"),
        (GOOGLE, "E-mail 1 - Value"),
        (OUTLOOK, "E-mail Address"),
    ],
    ids=["Mailchimp", "Mailchimp by field", "Google", "Outlook"],
)
def test_an_export_loads_as_it_comes(api, text, heading):
    report = send_with_id(api, heading, text).json()
    users = [api.get(f"/users/{name}@example.com") for name in ("ann", "bo")]

    assert (report["created"], report["refused"], report["optedOut"]) == (2, [], 0)
    assert [(u["email"], u["phone"], u["attributes"]["first_name"]) for u in users] == [
        ("ann@example.com", "+12025550143", "Ann"),
        ("bo@example.com", None, "Bo"),
    ]


def test_an_export_without_an_id_is_told_of_the_option(api):
    unnamed, misnamed = (send_with_id(api, heading, MAILCHIMP).json() for heading in ("", "Mail"))

    assert "name another as the idColumn" in unnamed["detail"]
    assert misnamed["detail"].startswith("No header row names Mail. Check the idColumn.")


@pytest.mark.parametrize("heading", ["a\0b", "x" * 201])
def test_an_id_column_that_is_no_heading_is_refused(api, heading):
    assert send_with_id(api, heading, MAILCHIMP).json()["field"] == "idColumn"


def test_the_chosen_column_wins_and_both_are_kept(api):
    report = send_with_id(api, "#", "#,User ID,\n7,old,\n,other,\n").json()

    assert faults(report) == [(3, "#")]
    assert api.get("/users/7")["attributes"] == {"user_id": "old"}


def test_the_command_takes_an_id_column_for_json_too(tmp_path):
    file = tmp_path / "users.jsonl"
    file.write_text(json.dumps({"external_id": 7, "Mobile Phone": "+12025550143"}))
    call_command("import_users", file, "--id-column", "external_id", stdout=io.StringIO())

    person = Recipient.objects.get(user_id="7")
    assert person.addresses.get().value == "+12025550143"


@pytest.mark.parametrize("heading", ["Mobile Phone", "Mobile", "SMS", "Phone 1 - Value"])
def test_another_heading_gives_a_valid_number_that_nothing_else_gives(api, heading):
    send(api, f"userId,{heading},phone\n1,+12025550143,\n2,none,\n3,+12025550143,+12025550199\n")
    users = [api.get(f"/users/{number}") for number in (1, 2, 3)]

    assert [user["phone"] for user in users] == ["+12025550143", None, "+12025550199"]
    assert [list(user["attributes"].values()) for user in users] == [
        ["+12025550143"],
        ["none"],
        ["+12025550143"],
    ]


def devices_of(api, user_id):
    return [(d["token"], d["platform"]) for d in api.get(f"/users/{user_id}")["devices"]]


APPLE = "ab" * 32
ONESIGNAL = f"""\
id,identifier,timezone,device_type,invalid_identifier,notification_types,external_user_id,timezone_id
s1,{APPLE},3600,0,f,31,ann,Europe/Berlin
s2,old-phone,3600,1,t,1,ann,Europe/Berlin
s3,muted,-18000,1,f,-2,bo,America/New_York
s4,bo@example.com,-18000,11,t,-2,bo,America/New_York
s5,+12025550143,-18000,14,f,1,bo,America/New_York
s6,https://push.example.com/1,0,5,f,1,cy,
s7,di@example.com,0,11,t,-2,,
"""


def test_onesignal_gives_live_devices_addresses_and_zones(api):
    report = send_with_id(api, "external_user_id", ONESIGNAL).json()
    ann, bo = api.get("/users/ann"), api.get("/users/bo")

    assert (faults(report), report["optedOut"]) == ([(8, "external_user_id")], 2)
    assert [devices_of(api, user) for user in ("ann", "bo", "cy")] == [[(APPLE, "apns")], [], []]
    assert (ann["timezone"], bo["timezone"]) == ("Europe/Berlin", "America/New_York")
    assert (bo["email"], bo["phone"]) == ("bo@example.com", "+12025550143")
    assert (off("ann"), off("bo")) == (set(), {"marketing:email"})
    assert report["notes"] == [
        "Row 7: A push token was left out, since it is for neither iOS nor Android.",
        "Row 7: The timezone was left out, since it is no IANA name such as Asia/Kolkata.",
    ]


@pytest.mark.parametrize(
    ("heading", "live", "gone"), [("invalid_identifier", "f", "t"), ("notification_types", 1, -2)]
)
def test_a_device_that_is_gone_is_not_added_and_is_removed(api, heading, live, gone):
    send(api, "userId,pushToken\n1,stored\n2,of-another\n")
    rows = f"1,new,{live}\n1,never,{gone}\n1,stored,{gone}\n1,of-another,{gone}\n1,odd,?\n"
    report = send(api, f"userId,pushToken,{heading}\n{rows}")

    assert faults(report) == [(6, heading)]
    assert (devices_of(api, 1), devices_of(api, 2)) == ([("new", "fcm")], [("of-another", "fcm")])


def test_braze_gives_devices_and_a_zone_of_its_own_costs_no_row(api):
    tokens = [
        {"app": "Our app", "platform": "iOS", "token": APPLE.upper(), "device_id": "1"},
        {"platform": "iOS", "token": "by:firebase"},
        {"platform": " ANDROID", "token": "android", "notifications_enabled": True},
        {"platform": "Android", "token": "muted", "notifications_enabled": False},
    ]
    braze = {"time_zone": "Eastern Time (US & Canada)", "push_subscribe": "opted_in"}
    report = send_json(
        api,
        {"userId": 1, "push_tokens": tokens, "email_subscribe": "unsubscribed"} | braze,
        {"userId": 2, "devices": [{"model": "Pixel", "os": "Android 14"}]} | braze,
    )

    assert (report["created"], report["refused"]) == (2, [])
    assert report["notes"] == [
        "Rows 1, 2: The timezone was left out, since it is no IANA name such as Asia/Kolkata."
    ]
    assert devices_of(api, 1) == [(APPLE, "apns"), ("by:firebase", "fcm"), ("android", "fcm")]
    assert (off("1"), off("2")) == ({"marketing:email"}, set())


def test_an_attribute_that_a_spreadsheet_has_changed_is_left_out_and_reported(api):
    report = send(api, "userId;balance;city\n1;12.000;Bonn\n2;4,11E+15;Bonn\n3;12.5;Bonn\n")

    assert [note.split(".")[0] for note in report["notes"]] == [
        "Row 2: balance was left out",
        "Row 3: balance was left out",
    ]
    assert [api.get(f"/users/{n}")["attributes"].get("balance") for n in (1, 2, 3)] == [
        None,
        None,
        "12.5",
    ]


@pytest.mark.parametrize("gap", ["\u202f", "\u2009", "\u00a0", "\u2007", "\u2011"], ids=ascii)
def test_a_number_may_have_any_space_or_dash(api, gap):
    number = gap.join(["+1", "202", "555", "0143"])
    api.call("PUT", "/users/1", {"phone": number})
    send(api, f"userId,phone\n2,{number}\n")

    assert [api.get(f"/users/{n}")["phone"] for n in (1, 2)] == ["+12025550143"] * 2
