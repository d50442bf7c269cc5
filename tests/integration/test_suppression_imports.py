import io

import pytest
from django.core.management import call_command

from notifier.api import api_keys
from notifier.codes import Channel
from notifier.imports.loading import ids
from notifier.models import HashedPreference, Scope, Suppression
from notifier.models.uploads import Upload
from notifier.people import hashes, suppressions
from tests.factories import CallerFactory
from tests.harness.api import Api, outcomes
from tests.harness.staff import staff_client
from tests.integration.test_imports import faults
from tests.integration.test_uploads import post

UPLOAD = "/admin/notifier/suppression/add/"


def send(api, text, query=""):
    return api.call("POST", f"/suppressions/import{query}", raw=text, content_type="text/csv")


def causes(address, channels=(Channel.EMAIL, Channel.SMS)):
    rows = suppressions.covering([address]).filter(channel__in=channels)
    return sorted(rows.values_list("cause", flat=True))


def test_one_address_is_suppressed_once_in_any_spelling(api):
    first, again = (
        api.request("POST", "/suppressions", {"address": address, "cause": "complaint"})
        for address in ("Ann@Example.com", "ann@example.com")
    )

    assert (first.status_code, again.status_code) == (201, 200)
    assert first.json()["createdAt"] == again.json()["createdAt"]
    assert Suppression.objects.count() == 1


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"address": "nobody", "cause": "stop"}, "address"),
        ({"address": "a@", "cause": "stop"}, "address"),
        ({"address": "a@example.com", "cause": "soft"}, "cause"),
    ],
)
def test_a_bad_suppression_is_refused(api, body, field):
    assert api.request("POST", "/suppressions", body).json()["field"] == field


@pytest.mark.parametrize("path", ["/suppressions", "/suppressions/import"])
def test_suppressing_takes_the_users_scope(path):
    others = [scope for scope in Scope.values if scope != Scope.USERS]
    caller = Api(api_keys.issue(CallerFactory(), others)[1])

    assert caller.request("POST", path, {}).status_code == 403


@pytest.mark.parametrize(
    ("cause", "mandatory_goes"), [("stop", True), ("complaint", True), ("dead_address", False)]
)
def test_what_each_cause_stops(api, workers, cause, mandatory_goes):
    user = api.user()
    send(api, f"address,cause\n{user['phone']},{cause}\n")
    optional, mandatory = (
        outcomes(workers.finish(api, api.notify(user, api.define(["sms"], mandatory=mandatory))))
        for mandatory in (False, True)
    )

    assert optional == [("sms", "skipped", "suppressed")]
    assert mandatory == ([("sms", "sent", None)] if mandatory_goes else optional)


def test_a_start_lifts_an_imported_stop_on_its_own_channel(api):
    send(api, "phone,cause\n+1 (202) 555-0143,STOP\n")
    assert causes("+12025550143") == ["stop"]

    suppressions.note_start("+12025550143", "+12025550100")
    assert (causes("+12025550143"), causes("+12025550143", [Channel.WHATSAPP])) == ([], ["stop"])


def test_a_file_counts_repeats_and_refuses_row_by_row(api, monkeypatch):
    monkeypatch.setattr(ids, "BATCH_ROWS", 2)
    text = (
        "Address;Cause\na@example.com;Hard bounce\nA@example.com;dead_address\n"
        "a@example.com;spam\nb@example.com;soft bounce\nb@example.com;\nnobody;stop\n;stop\n"
    )
    report, repeat = send(api, text), send(api, text)

    assert (report["created"], report["duplicates"]) == (2, 1)
    assert (repeat["created"], repeat["duplicates"]) == (0, 3)
    assert faults(report) == [(5, "cause"), (6, "cause"), (7, "address"), (8, "address")]
    assert causes("a@example.com") == ["complaint", "dead_address"]


@pytest.mark.parametrize("query", ["", "?cause=dead_address"])
def test_each_row_of_postmarks_export_has_its_own_cause(api, query):
    reasons = ["HardBounce", "SpamComplaint", "ManualSuppression", "SomethingNew"]
    rows = "".join(f"{n}@example.com,{reason}\n" for n, reason in enumerate(reasons))
    report = send(api, "EmailAddress,SuppressionReason\n" + rows, query)

    assert (report["created"], faults(report)) == (3, [(5, "suppressionReason")])
    assert [causes(f"{n}@example.com") for n in range(4)] == [
        ["dead_address"],
        ["complaint"],
        [],
        [],
    ]
    assert HashedPreference.objects.get().digest == hashes.of_address("2@example.com")


@pytest.mark.parametrize(
    ("headings", "cells", "default", "expected"),
    [
        ("email,Reason", "COMPLAINT", "dead_address", "complaint"),
        ("email,reason", "hard-bounce", "complaint", "dead_address"),
        ("email,reason", "soft-bounce", "dead_address", None),
        ("email,reason", "Too many emails", "complaint", "complaint"),
        ("email,reason", "", "dead_address", "dead_address"),
        ("email,status,reason", "5.1.1,550 5.1.1 User unknown", "dead_address", "dead_address"),
        ("email,status,reason", "5.2.2,552 5.2.2 Mailbox full", "dead_address", None),
        ("email,reason", "550 5.7.1 Blocked by policy", "dead_address", None),
        ("email,event,bounceType", "Bounce,Transient", "", None),
        ("email,Status", "subscribed", "dead_address", None),
        ("email,Status", "subscribed", "unsubscribe", None),
        ("email,Status", "Active", "complaint", None),
        ("email,event", "delivered", "stop", None),
        ("email,Status", "suppressed", "complaint", "complaint"),
        ("email,Source", "website", "dead_address", "dead_address"),
        ("recipient,type,source", "transactional,Spam Complaint", "dead_address", "complaint"),
        ("email,cause,reason", "dead_address,SomethingNew", "", "dead_address"),
    ],
)
def test_no_reason_becomes_a_dead_address_unless_it_says_so(
    api, headings, cells, default, expected
):
    report = send(api, f"{headings}\na@example.com,{cells}\n", f"?cause={default}")

    assert causes("a@example.com") == ([expected] if expected else [])
    assert len(report["refused"]) == (expected is None)


def test_an_export_of_whole_contacts_loses_only_the_address_that_the_cause_is_about(api):
    text = "Email Address,Address,Phone Number\na@example.com,1 High St,+12025550143\n"
    send(api, text, "?cause=dead_address")
    send(api, text, "?cause=stop")

    assert (causes("a@example.com"), causes("+12025550143")) == (["dead_address"], ["stop"])


def test_the_command_takes_a_cause_for_rows_without_one(tmp_path):
    file, output = tmp_path / "bounces.csv", io.StringIO()
    file.write_text("email,cause\na@example.com,\nb@example.com,complaint\n")
    call_command("import_suppressions", file, "--cause", "dead_address", stdout=output)

    assert output.getvalue() == "2 created, 0 duplicates, 0 refused\n"
    assert (causes("a@example.com"), causes("b@example.com")) == (["dead_address"], ["complaint"])


def test_an_upload_is_for_those_who_may_add_suppressions(workers):
    assert post(staff_client("Support"), UPLOAD, "email\na@example.com\n").status_code == 403

    client = staff_client()
    assert UPLOAD in client.get(UPLOAD.removesuffix("add/")).text
    assert "As the cause column says" in client.get(UPLOAD).text
    post(client, UPLOAD, "email\na@example.com\nnobody\n", target="complaint")
    workers.step()

    upload = Upload.objects.get()
    assert (upload.counts, upload.refused) == ({"created": 1, "duplicates": 0}, 1)
    assert causes("a@example.com") == ["complaint"]


def test_a_suppression_holds_on_its_own_channel_only(api, workers):
    user = api.user()
    suppressions.note_dead(user["phone"], Channel.EMAIL)
    suppressions.note_dead(user["email"], Channel.EMAIL)

    sent = workers.finish(api, api.notify(user, api.define(["email", "sms"])))
    assert outcomes(sent) == [("email", "skipped", "suppressed"), ("sms", "sent", None)]
