import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from notifier.api import imports
from notifier.codes import AddressState
from notifier.imports.loading import ids, users
from notifier.models import Address, Recipient
from notifier.people import recipients, suppressions
from tests.harness.api import outcomes
from tests.harness.waiting import wait_until


def send(api, text, content_type="text/csv"):
    return api.call("POST", "/users/import", raw=text, content_type=content_type)


def counts(report):
    return report["created"], report["updated"], report["duplicates"]


def faults(report):
    return [(row["row"], row["field"]) for row in report["refused"]]


@pytest.fixture(params=[2, 5000], ids=["across batches", "within a batch"])
def any_batch_size(request, monkeypatch):
    monkeypatch.setattr(ids, "BATCH_ROWS", request.param)


def test_every_column_reaches_the_user(api):
    report = send(
        api,
        "User ID;E-mail;Email verified;Phone;Locale;Time zone;Quiet hours;Push token;"
        "Push platform;First Name\n"
        "007;Ann@Example.COM;yes;+1 (202) 555-0143;pt_br;asia/kolkata;22:30-6:30;t1;APNS;A\\n\tn\n",
    )
    user = api.get("/users/007")

    assert report["notes"] == ["The column “First Name” was read as first_name."]
    assert (user["email"], user["emailVerified"]) == ("Ann@example.com", True)
    assert (user["phone"], user["phoneVerified"]) == ("+12025550143", False)
    assert (user["locale"], user["timezone"]) == ("pt-BR", "Asia/Kolkata")
    assert user["quietHours"] == {"start": "22:30", "end": "06:30"}
    assert [(d["token"], d["platform"]) for d in user["devices"]] == [("t1", "apns")]
    assert user["attributes"] == {"first_name": "A\\n\tn"}


def test_what_copy_would_misread_stays_text(api):
    row = {"userId": "\\.", "pushToken": "\\N", "note": "a\tb\nc\r\\N\\"}
    send(api, json.dumps(row), "application/x-ndjson")

    person = Recipient.objects.get(user_id="\\.")
    assert (person.addresses.get().value, person.attributes) == ("\\N", {"note": row["note"]})


def test_json_lines_keep_their_types(api):
    row = {"userId": 7, "emailVerified": None, "big": 10**30, "attributes": {"tags": ["a"]}}
    send(api, json.dumps(row | {"vip": False, "n": 0}), "application/x-ndjson")

    expected = {"big": 10**30, "tags": ["a"], "vip": False, "n": 0}
    assert api.get("/users/7")["attributes"] == expected


def test_one_row_in_three_spellings_is_one_person(api, workers, sandbox, any_batch_size):
    suppressions.note_complaint("ann@EXAMPLE.com")
    report = send(api, "userId,email\n1,Ann@example.com\n1, ANN@EXAMPLE.COM \n 1 ,ann@example.com")
    sent = api.notify({"userId": "1"}, "order_shipped", {"orderId": 1}, channels=["email"])

    assert counts(report) == (1, 0, 2)
    assert Address.objects.count() == 1
    assert outcomes(workers.finish(api, sent)) == [("email", "skipped", "suppressed")]


def test_later_rows_win_and_each_adds_its_device(api, any_batch_size):
    send(
        api,
        "userId,email,emailVerified,pushToken,a,b\n"
        "1,old@example.com,true,t1,1,1\n2,,,t3,,\n1,new@example.com,,t2,,2\n1,,,t3,,\n",
    )
    user = api.get("/users/1")

    assert (user["email"], user["emailVerified"]) == ("new@example.com", False)
    assert user["attributes"] == {"a": "1", "b": "2"}
    assert {device["token"] for device in user["devices"]} == {"t1", "t2", "t3"}
    assert api.get("/users/2")["devices"] == []


def test_an_empty_cell_changes_nothing_and_a_new_address_is_unverified(api):
    kept, moved, doubted = (api.user(locale="pt", attributes={"a": 1}) for _ in range(3))
    report = send(
        api,
        "userId,email,emailVerified,locale,b\n"
        f"{kept['userId']},{kept['email'].upper()},,,2\n"
        f"{moved['userId']},moved@example.com,,de,\n"
        f"{doubted['userId']},,false,,\n",
    )

    def state(user):
        now = api.get(f"/users/{user['userId']}")
        return now["email"], now["emailVerified"], now["locale"], now["attributes"]

    assert counts(report) == (0, 3, 0)
    assert state(kept) == (kept["email"], True, "pt", {"a": 1, "b": "2"})
    assert state(moved) == ("moved@example.com", False, "de", {"a": 1})
    assert state(doubted) == (doubted["email"], False, "pt", {"a": 1})


def test_a_repeat_draws_no_ids_and_revives_nothing(api):
    file = "userId,email,pushToken\n" + "".join(f"{n},{n}@example.com,t{n}\n" for n in range(5))
    send(api, file)
    api.prefer({"userId": "1"}, "marketing", "email", False)
    Address.objects.filter(value="t1").update(state=AddressState.DEAD)
    before = api.get("/users/1")

    assert counts(send(api, file + "5,,\n")) == (1, 5, 0)
    assert api.get("/users/1") == before
    first, *_, last = Recipient.objects.order_by("id")
    assert (last.pk - first.pk, Address.objects.count()) == (5, 10)


def test_a_bad_row_is_named_and_spoils_no_other(api):
    report = send(
        api,
        "userId,phone,name\n1,1.20256E+10,\n2,7700900123,\n3,+1 (202) 555-0143,\n"
        "4,,Al\0ex\n1.23457E+11,,\n,+12025550143,\n" + f"8,,{'x' * 20_000}\n",
    )

    assert counts(report) == (1, 0, 0)
    assert faults(report) == [
        (2, "phone"),
        (3, "phone"),
        (5, "name"),
        (6, "userId"),
        (7, "userId"),
        (8, "attributes"),
    ]


def test_a_row_that_would_take_attributes_past_the_limit_changes_nothing(api, any_batch_size):
    half = "é" * 4200
    api.call("PUT", "/users/full", {"attributes": {"a": half}})
    report = send(
        api,
        "userId,email,pushToken,a,b\n"
        f"new,,t1,{half},\n"
        f"full,full@example.com,t1,,{half}\n"
        f"new,,,,{half}\n"
        "other,nobody,,,\n"
        f"new,,,short,{half}\n"
        "full,,,,fits\n",
    )
    full, new = api.get("/users/full"), api.get("/users/new")

    assert counts(report) == (1, 1, 1)
    assert faults(report) == [(3, "attributes"), (4, "attributes"), (5, "email")]
    assert (full["attributes"], full["email"]) == ({"a": half, "b": "fits"}, None)
    assert new["attributes"] == {"a": "short", "b": half}
    assert [device["token"] for device in new["devices"]] == ["t1"]


@pytest.mark.parametrize(("spare", "fits"), [(0, True), (-1, False)])
def test_an_import_and_the_api_draw_the_limit_at_the_same_byte(api, spare, fits):
    attributes = {"a": [1, 2], "b": ""}
    attributes["b"] = "x" * (recipients.MAX_ATTRIBUTES_BYTES - len(json.dumps(attributes)) - spare)
    report = send(api, json.dumps({"userId": "1"} | attributes), "application/x-ndjson")
    answer = api.request("PUT", "/users/2", {"attributes": attributes})

    assert (answer.status_code != 422, report["created"]) == (fits, fits)


def test_a_token_that_moves_keeps_its_platform_unless_the_row_names_one(api, any_batch_size):
    send(api, "userId,pushToken,pushPlatform,pushApp\n1,t1,apns,a\n1,t2,apns,a\n1,t3,apns,a\n")
    send(api, "userId,pushToken,pushPlatform,pushApp\n2,t1,,\n2,t2,fcm,\n1,t3,,b\n")

    active = Address.objects.filter(state=AddressState.ACTIVE).order_by("value")
    assert list(active.values_list("recipient__user_id", "platform", "app")) == [
        ("2", "apns", "a"),
        ("2", "fcm", "a"),
        ("1", "apns", "b"),
    ]


@pytest.mark.parametrize("batch_rows", [60, 5000])
def test_a_person_keeps_their_newest_devices(api, monkeypatch, batch_rows):
    def tokens(user_id):
        return {device["token"] for device in api.get(f"/users/{user_id}")["devices"]}

    monkeypatch.setattr(ids, "BATCH_ROWS", batch_rows)
    given = [f"t{n}" for n in range(recipients.MAX_DEVICES + 5)]
    send(api, "userId,pushToken\n2,other\n" + "".join(f"1,{token}\n" for token in given))
    assert (tokens(1), tokens(2)) == (set(given[5:]), {"other"})

    send(api, "userId,pushToken\n1,newest\n")
    assert tokens(1) == {*given[6:], "newest"}


def test_a_default_region_reads_national_numbers(api, settings):
    settings.NOTIFIER_PHONE_REGION = "GB"
    send(api, "userId,phone\n1,7700900123\n2,7700900123.0\n")

    assert {address.value for address in Address.objects.all()} == {"+447700900123"}


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ("userId\n", 422, "no_rows"),
        ("email\na@example.com\n", 422, "missing_column"),
        ('[{"userId": 1}, {"userId', 422, "unreadable_file"),
        ("userId\n1\n2\n3\n4\n", 413, "too_many_rows"),
    ],
)
def test_a_refused_file_stores_nothing(api, monkeypatch, body, status, code):
    monkeypatch.setattr(imports, "MAX_ROWS", 3)
    monkeypatch.setattr(ids, "BATCH_ROWS", 1)
    problem = api.request("POST", "/users/import", raw=body, content_type="text/csv").json()

    assert (problem["status"], problem["code"]) == (status, code)
    assert not Recipient.objects.exists()


def on_own_connection(function, *arguments):
    try:
        return function(*arguments)
    finally:
        connection.close()


def test_imports_and_api_calls_about_the_same_people_may_run_at_once(monkeypatch):
    monkeypatch.setattr(ids, "BATCH_ROWS", 20)
    rows = [
        (n, {"userId": f"u{n}", "email": f"{n}@example.com", "pushToken": f"t{n}"})
        for n in range(200)
    ]

    def call_api():
        for n in range(0, 200, 5):
            person = recipients.save(f"u{n}", {"email": f"api{n}@example.com"})
            recipients.register_device(person, f"t{199 - n}", "fcm")

    with ThreadPoolExecutor() as pool:
        calls = pool.submit(on_own_connection, call_api)
        loads = [
            pool.submit(on_own_connection, users.load, order, pytest.fail)
            for order in (rows, rows[::-1])
        ]
    calls.result()

    assert [load.result().created + load.result().updated for load in loads] == [200, 200]
    assert Recipient.objects.count() == 200
    assert Address.objects.filter(state=AddressState.ACTIVE).count() == 400


def test_a_batch_gives_way_to_a_held_lock_and_then_goes_on(api, monkeypatch):
    send(api, "userId\n1\n")
    with ThreadPoolExecutor() as pool:
        gave_way = []
        monkeypatch.setattr(users, "sleep", gave_way.append)
        with transaction.atomic():
            recipients.save("1", {"locale": "pt"})
            rows = [(1, {"userId": "2"}), (2, {"userId": "1", "locale": "de"})]
            load = pool.submit(on_own_connection, users.load, rows, pytest.fail)
            wait_until(lambda: gave_way)

    assert load.result() == (1, 1, 0, 0)
    assert api.get("/users/1")["locale"] == "de"


def test_the_command_reports_refused_rows_as_text(tmp_path):
    file, report, output = tmp_path / "users.csv", tmp_path / "refused.csv", io.StringIO()
    file.write_text("userId,email\n1,a@example.com\n2,=1+1\n")
    call_command("import_users", file, refused=report, stdout=output)

    assert "Refused row 3, email" in output.getvalue()
    assert "1 created, 0 updated, 0 duplicates, 0 opted out, 1 refused" in output.getvalue()
    assert report.read_text().splitlines()[1].endswith(',"\'=1+1"')


def test_the_command_fails_when_nothing_was_imported(tmp_path):
    file = tmp_path / "users.csv"
    with pytest.raises(CommandError, match="No such file"):
        call_command("import_users", file)
    file.write_text("userId,email\n1,nobody\n")
    with pytest.raises(CommandError, match="Every row was refused"):
        call_command("import_users", file)


def test_a_json_array_may_be_labelled_as_json(api):
    assert send(api, '[{"userId": "a"}, {"userId": "b"}]', "application/json")["created"] == 2
