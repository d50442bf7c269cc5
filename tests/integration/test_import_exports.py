"""Files as other products export them: no id column, and headings of their own."""

import io
import json
from urllib.parse import quote

import pytest
from django.core.management import call_command

from notifier.models import Recipient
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

    assert (report["created"], report["refused"], report.get("warnings")) == (2, [], None)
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
