"""A list's other columns, from its file to the message and back out."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from campaigns.lists import reading
from notifier.imports.loading import ids
from notifier.models import Notification, Pending
from notifier.notifications import person_export
from notifier.people import recipients
from tests.harness.campaigns import Campaign, people, wording
from tests.harness.staff import staff_client, text_of
from tests.harness.workbooks import XLSX, xlsx

WON = 'You won {{ row.amount | money("INR") }}'
WINNERS = {"listId": "winners"}


def upload(api, rows, columns="userId,Amount"):
    lines = [columns, *(f"{user},{cells}" for user, cells in rows.items())]
    return api.call("PUT", "/lists/winners", raw="\n".join(lines), content_type="text/csv")


def bodies(sandbox):
    messages = sandbox.messages()
    assert len({message["to"] for message in messages}) == len(messages)
    return {message["to"]: message["body"] for message in messages}


def rows_of(api, user):
    return api.get(f"/users/{user}")["listRows"]


def stored_facts():
    with connection.cursor() as cursor:
        cursor.execute("SELECT variables FROM notifier_delivery WHERE variables IS NOT NULL")
        return [json.loads(text) for (text,) in cursor.fetchall()]


def test_each_person_gets_their_own_row(api, workers, sandbox):
    a, b, c, _ = people(api, 4)
    report = upload(api, {a: 500, b: 12000.5, c: 500})
    assert (report["columns"], report["notes"]) == (
        ["amount"],
        ["The column “Amount” was read as amount."],
    )

    Campaign(api, WINNERS, body=WON).start().reaches("finished", workers)

    assert bodies(sandbox) == {a: "You won ₹500.00", b: "You won ₹12,000.50", c: "You won ₹500.00"}


def test_json_keeps_its_types_also_for_a_template_that_runs_apart(api, workers, sandbox):
    [a] = people(api, 1)
    line = json.dumps({"userId": a, "wins": [1, 2], "n": 2})
    api.call("PUT", "/lists/winners", raw=line, content_type="application/x-ndjson")
    body = "{% macro m(n) %}{{ 'x' * n }}{% endmacro %}{{ m(row.n) }} {{ row.wins | sum }}"

    Campaign(api, WINNERS, body=body).start().reaches("finished", workers)

    assert bodies(sandbox) == {a: "xx 3"}


def test_a_campaign_that_does_not_use_rows_reads_and_stores_none(api, workers, sandbox):
    upload(api, dict.fromkeys(people(api, 2), 500))
    campaign = Campaign(api, WINNERS)

    with CaptureQueriesContext(connection) as queries:
        campaign.start().reaches("finished", workers)

    assert len(bodies(sandbox)) == 2
    assert ([q for q in queries if "cells" in q["sql"]], stored_facts()) == ([], [])


@pytest.mark.parametrize(
    ("columns", "body"),
    [
        ("userId,amount", "{% for row in ['o', 'k'] %}{{ row }}{% endfor %}"),
        ("userId,amount", "{% set row = 'ok' %}{{ row }}"),
        ("userId,", "{{ row | default('ok') }}"),
    ],
)
def test_wording_with_a_row_of_its_own_renders_as_before(api, workers, sandbox, columns, body):
    [a] = people(api, 1)
    upload(api, {a: 500 if "amount" in columns else ""}, columns)

    Campaign(api, WINNERS, body=body).start().reaches("finished", workers)

    assert bodies(sandbox) == {a: "ok"}


def test_previews_and_tests_use_ones_own_row_or_a_stand_in(api, workers, sandbox):
    a, tester = people(api, 2)
    upload(api, {a: "500,Asha"}, "userId,amount,name")
    campaign = Campaign(api, WINNERS, body="{{ row.name }}: " + WON)
    wanted = {a: "Asha: You won ₹500.00", tester: "[name]: You won ₹111.00"}

    assert wanted[a] in json.dumps(campaign.do("preview", {}), ensure_ascii=False)
    for user, body in wanted.items():
        assert body in json.dumps(campaign.do("preview", {"userId": user}), ensure_ascii=False)
    campaign.do("test", {"userIds": [a, tester]})
    workers.run_until(lambda: len(sandbox.messages()) == 2)
    assert bodies(sandbox) == wanted


def test_the_estimate_counts_the_segments_of_real_rows(api, sandbox):
    a, b = people(api, 2)
    upload(api, {a: "x", b: "x" * 200})
    campaign = Campaign(api, WINNERS, "sms", body="{{ row.amount }}")

    assert campaign.do("preview", {})["estimate"]["segments"] == 3


@pytest.mark.parametrize(
    ("audience", "body", "advice"),
    [
        (WINNERS, "{{ row.amount }}", "Give it a default"),
        (WINNERS, "{{ row.amuont }}", "Its list's columns are: amount."),
        ({"all": True}, "{{ row.amount }}", "It needs a list with columns."),
    ],
)
def test_the_start_is_refused_for_a_cell_that_is_not_there(api, sandbox, audience, body, advice):
    a, b = people(api, 2)
    upload(api, {a: 500, b: ""})

    problem = Campaign(api, audience, body=body).attempt("start").json()

    assert problem["code"] == "template_error"
    assert advice in problem["detail"]


def test_in_mid_send_the_rest_follow_the_list_and_wording_as_they_are_now(api, workers, sandbox):
    *listed, added = people(api, 4)
    upload(api, dict.fromkeys(listed, 1))
    campaign = Campaign(api, WINNERS, body="Soon", firstWave=1).start()
    campaign.reaches("paused", workers)
    [first] = bodies(sandbox)
    changed, _removed = set(listed) - {first}

    upload(api, {first: 10, changed: 20, added: 40})
    campaign.edit(templates={"en": wording("push", "{{ row.amount }}")})
    campaign.do("resume")
    campaign.reaches("finished", workers)

    assert bodies(sandbox) == {first: "Soon", changed: "20", added: "40"}


def test_a_retry_reads_the_row_again_and_a_lost_column_can_be_mended(api, workers, sandbox):
    kept, emptied, removed = people(api, 3)
    upload(api, {kept: 1, emptied: 2, removed: 3})
    sandbox.switch("fcm", fault="error", faultCalls=3)
    campaign = Campaign(api, WINNERS, body="{{ row.amount }}").start()
    workers.run_until(lambda: Pending.objects.count() == 3)

    upload(api, {kept: 10, emptied: ""})
    workers.skip_waits()
    reasons = campaign.reaches("finished", workers)["reasons"]
    assert (bodies(sandbox), reasons) == ({kept: "10"}, {"template_error": 1, "left_audience": 1})

    api.call("POST", "/lists/winners/members", {"add": [{"userId": emptied, "amount": 20}]})
    campaign.do("retry-failed")
    campaign.reaches("finished", workers)
    assert bodies(sandbox) == {kept: "10", emptied: "20"}


def test_what_was_sent_outlives_the_list_and_not_the_person(api, workers, sandbox):
    [a] = people(api, 1)
    upload(api, {a: 500})
    Campaign(api, WINNERS, body=WON).start().reaches("finished", workers)
    upload(api, {a: 7})
    person = recipients.get(a)

    page = staff_client("Support").get(f"/admin/notifier/recipient/{person.pk}/change/")
    assert "You won ₹500.00" in text_of(page)
    export = person_export.export(person)
    assert export["listRows"] == {"winners": {"amount": "7"}}
    assert export["notifications"][0]["facts"] == [{"row": {"amount": "500"}}]

    api.call("DELETE", f"/users/{a}")
    assert (stored_facts(), Notification.objects.get().data) == ([], {})
    assert api.get("/lists/winners")["size"] == 0


def test_a_replacement_leaves_no_old_row(api):
    a, b = people(api, 2)
    file = f"userId,amount\n{a},1\n{b},2\n{a},1\n"
    assert api.call("PUT", "/lists/winners", raw=file, content_type="text/csv")["duplicates"] == 1
    assert rows_of(api, a) == {"winners": {"amount": "1"}}

    assert api.call("PUT", "/lists/winners", {"userIds": [a, b]})["columns"] == []
    assert rows_of(api, a) == rows_of(api, b) == {}


def test_a_row_past_a_limit_is_reported_and_its_user_stays(api, monkeypatch):
    fits, long, wide = people(api, 3)
    monkeypatch.setattr(reading, "MAX_COLUMNS", 1)
    most = "x" * (reading.MAX_ROW_BYTES - len('{"a":""}'))

    report = upload(api, {fits: f"{most},", long: f"{most}x,", wide: ",1"}, "userId,a,b")

    assert report["size"] == 3
    assert [(row["row"], row["error"].split(".")[0]) for row in report["refused"]] == [
        (3, "The other columns may take 2,000 bytes, not 2,001"),
        (4, "A list may have 1 other columns"),
    ]
    assert [rows_of(api, user) for user in (fits, long, wide)] == [{"winners": {"a": most}}, {}, {}]


@pytest.mark.parametrize("batch_rows", [1, 5000])
def test_someone_whose_rows_disagree_is_sent_neither(
    api, workers, sandbox, monkeypatch, batch_rows
):
    monkeypatch.setattr(ids, "BATCH_ROWS", batch_rows)
    a, b = people(api, 2)
    upload(api, {a: 1, b: 2})
    campaign = Campaign(api, WINNERS, body=WON).start()
    file = f"userId,amount\n{a},125000\n{b},2\n{a},500\n{a},125000\n"
    report = api.call("PUT", "/lists/winners", raw=file, content_type="text/csv")

    assert (report["size"], [row["row"] for row in report["refused"]]) == (2, [4, 5])
    assert report["refused"][0]["error"].startswith("An earlier row gives this person other values")
    assert campaign.reaches("finished", workers)["reasons"] == {"template_error": 1}
    assert bodies(sandbox) == {b: "You won ₹2.00"}


@pytest.mark.parametrize(
    ("separator", "amount", "words"),
    [
        (";", "12.000", "thousands or decimals"),
        ("\t", "-1.250", "thousands or decimals"),
        (",", "4.11E+15", "rounded"),
        (";", "4,11E+15", "rounded"),
        (",", "#DIV/0!", "spreadsheet's error"),
        (",", "12.125", None),
        (";", "0.125", None),
        (";", "1250.50", None),
    ],
)
def test_an_amount_that_may_be_wrong_is_reported_and_not_kept(api, separator, amount, words):
    [a] = people(api, 1)
    file = f"userId{separator}amount\n{a}{separator}{amount}\n"
    report = api.call("PUT", "/lists/winners", raw=file, content_type="text/csv")

    refused = [(row["row"], row["field"], words in row["error"]) for row in report["refused"]]
    assert (report["size"], refused) == (1, [(2, "amount", True)] if words else [])
    assert rows_of(api, a) == ({} if words else {"winners": {"amount": amount}})


def test_in_a_workbook_only_text_leaves_a_point_in_doubt(api):
    a, b, c = people(api, 3)
    file = xlsx(A=[["userId", "amount"], [a, "12.125"], [b, 12.125], [c, "1250.50"]])
    report = api.call("PUT", "/lists/winners", raw=file, content_type=XLSX)

    assert [(row["row"], row["field"]) for row in report["refused"]] == [(2, "amount")]
    assert [rows_of(api, user)["winners"]["amount"] for user in (b, c)] == ["12.125", "1250.50"]


def test_a_filtered_workbook_is_refused_with_its_hidden_rows(api):
    rows = [["userId"], *([user] for user in people(api, 3))]
    file = xlsx(Winners=rows, hidden_rows=[2, 4])
    answer = api.request("PUT", "/lists/winners", raw=file, content_type=XLSX)

    assert answer.status_code == 422
    assert answer.json()["detail"].startswith("Rows 2, 4: Hidden or filtered out. Show every row")
    assert api.request("GET", "/lists/winners").status_code == 404
