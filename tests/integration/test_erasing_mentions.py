"""An erasure reaches the text that names a person without a key: reports and staff's notes."""

import io

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection

from notifier import accounts
from notifier.codes import AddressKind, AddressState
from notifier.imports import background, redaction, uploads
from notifier.models import Account, Address, Notification, Suppression
from notifier.people import recipients, suppressions
from tests.harness.staff import staff_client, text_of

ID, EMAIL, PHONE = "member-4471", "sam.lee@example.com", "+447911123456"
TRACES = (ID, EMAIL, "123456", "Sam Lee", "Lee, Sam", "sam@work.example")
FILE = (
    "userId,phone,name\n"
    f"{ID},+44 7911 123456 or at home,Sam Lee\n"
    f"{ID},{PHONE},Lee, Sam\n"
    f"{ID},,Sam Lee\0\n"
    "typo,07911 123456,Lee, Sam\n"
    "other,+44 12,Al\n"
    "fine,,Jo\n"
)


@pytest.fixture
def person(api):
    api.call("PUT", f"/users/{ID}", {"email": EMAIL, "phone": PHONE})
    return recipients.get(ID)


def traces():
    """Each table that still holds one, with what it holds."""
    with connection.cursor() as cursor:
        found = set()
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT to_jsonb(t)::text FROM {table} t")
            text = str(cursor.fetchall())
            # Six digits also turn up in hashes and times.
            found |= {(table, t) for t in TRACES if (f" {t}" if t.isdigit() else t) in text}
            found |= {(table, PHONE)} if PHONE in text else set()
    return found


def upload(text=FILE, kind=uploads.USERS, **more):
    file = io.BytesIO(text.encode())
    return uploads.accept(file, kind=kind, name=f"fix for {EMAIL}", author="a", **more)


def report(upload):
    return {row.row: row.value for row in uploads.refused_rows(upload) if row.value}


@pytest.mark.parametrize("erased", ["after the import", "while the file waits"])
def test_their_refused_rows_are_blanked_and_others_stay(api, person, erased):
    queued = upload()
    if erased == "after the import":
        background.import_all()
        assert ("notifier_refusedrows", "Lee, Sam") in traces()
    api.call("DELETE", f"/users/{ID}")
    background.import_all()

    assert report(queued) == dict.fromkeys([2, 3, 4, 5], "[erased]") | {6: "+44 12"}
    assert traces() == set()


def test_the_tidy_blanks_rows_that_an_erasure_could_not_yet_see(api, person, monkeypatch):
    queued = upload()
    background.import_all()
    monkeypatch.setattr(redaction, "forget", lambda names: None)
    api.call("DELETE", f"/users/{ID}")

    uploads.prune_uploads()

    assert set(report(queued).values()) == {"[erased]", "+44 12"}


def test_a_list_that_names_their_mailbox_after_they_are_gone(api, person):
    api.user(email="jo@example.com")
    queued = upload(f"email\n{EMAIL}\nal@example.com\njo@example.com\n", kind="list", target="vip")
    api.call("DELETE", f"/users/{ID}")
    background.import_all()

    assert report(queued) == {2: "[erased]", 3: "al@example.com"}


def test_staffs_notes_go_and_the_record_of_who_did_what_stays(api, workers, person):
    root, other = staff_client(), recipients.get(api.user()["userId"])
    page, why = f"/admin/notifier/recipient/{person.pk}/", {"why": "Sam Lee rang from 07911 123456"}
    workers.finish(api, api.notify({"userId": ID}, api.define(["email"])))
    resend = f"/admin/notifier/notification/{Notification.objects.get().pk}/resend/"
    root.post(resend, {"seen": 0, "to": "sam@work.example"} | why)
    suppressions.note_complaint(EMAIL)
    root.post(f"{page}lift/", {"suppression": Suppression.objects.get().pk} | why)
    suppressions.note_stop(PHONE, "")
    root.post(f"/admin/notifier/suppression/{Suppression.objects.get().pk}/lift/", why)
    assert text_of(root.get(f"{page}change/")).count(f"Reason: {why['why']} {root.user}") == 3
    root.post(f"{page}change-address/", {"address": "sam@home.example"} | why)
    about_another = {"why": f"Ticket 12: swapped with {ID}, 07911 123456 ({EMAIL.upper()})."}
    root.post(
        f"/admin/notifier/recipient/{other.pk}/change-address/",
        {"address": "jo@example.com"} | about_another,
    )
    Account.objects.update(fault=f"554 <{EMAIL}>: Relay access denied")

    root.post(f"{page}erase/")

    assert traces() == set()
    *theirs, anothers, _ = LogEntry.objects.order_by("id").values_list("change_message", flat=True)
    assert theirs == ["Resend", "Lift", "Lift", "Change an address"]
    assert anothers.endswith("Reason: Ticket 12: swapped with [erased], [erased] ([erased]).")
    gone = root.get(f"{page}change/")
    assert gone.status_code == 404
    assert "They have been erased" in text_of(gone)
    assert f"Erase: The person has been erased. {root.user}" in text_of(gone)


def test_a_number_that_only_ends_like_theirs_stays(api, sandbox):
    api.call("PUT", f"/users/{ID}", {"phone": "+12025550155"})
    theirs = ["+12025550155", "+1 (202) 555-0155", "(202) 555-0155", "1-202-555-0155"]
    others = ["+13125550155", "(312) 555-0155", "+44 2025550155", "+442025550155"]
    accounts.current()
    Account.objects.update(fault="; ".join(theirs + others))
    queued = upload("userId,phone\na,202 555 0155 or at home\nb,312 555 0155 or at home\n")
    background.import_all()

    api.call("DELETE", f"/users/{ID}")

    assert Account.objects.first().fault.split("; ") == ["[erased]"] * 4 + others
    assert report(queued) == {2: "[erased]", 3: "312 555 0155 or at home"}


def test_fifty_numbers_of_any_length_fit_the_pattern(api, sandbox):
    api.call("PUT", f"/users/{ID}", {"phone": "+6834002"})
    former = {
        "recipient": recipients.get(ID),
        "kind": AddressKind.PHONE,
        "state": AddressState.REMOVED,
    }
    Address.objects.bulk_create(Address(value=f"+54911234567{n:02}", **former) for n in range(49))
    accounts.current()
    Account.objects.update(fault="+683 4002; 011 15-2345-6700")

    api.call("DELETE", f"/users/{ID}")

    assert Account.objects.first().fault == "[erased]; [erased]"
