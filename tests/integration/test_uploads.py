import csv
import io
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.db.models.functions import Now

from notifier.imports import background, uploads
from notifier.imports.loading import ids, users
from notifier.models import Recipient
from notifier.models.uploads import RefusedRows, Upload, UploadPart
from notifier.runtime import redis_client
from tests.harness.staff import staff_client

USERS = "/admin/notifier/upload/add/"
LISTS = "/admin/campaigns/recipientlist/add/"


def post(client, path, content, **fields):
    content = content.encode() if isinstance(content, str) else content
    return client.post(path, {"file": SimpleUploadedFile("people.csv", content), **fields})


def queue(text):
    return uploads.accept(io.BytesIO(text.encode()), kind=uploads.USERS, name="a.csv", author="a")


def on_batch(monkeypatch, number, act):
    """Acts just before that batch is saved."""
    save, batches = users._save_patiently, iter(range(1, 1000))

    def saving(*arguments):
        if next(batches) == number:
            act()
        return save(*arguments)

    monkeypatch.setattr(ids, "BATCH_ROWS", 2)
    monkeypatch.setattr(users, "_save_patiently", saving)


def test_an_upload_is_imported_in_the_background_and_reports_refused_rows(workers, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 16)
    client = staff_client()
    page = post(client, USERS, "userId,email\n1,a@example.com\n2,=cmd()\n3,<b>é\n").url
    assert "Waiting" in client.get(page).text
    assert not Recipient.objects.exists()

    workers.step()
    download = client.get(page.replace("change/", "refused.csv"))
    report = list(csv.reader(io.StringIO(download.getvalue().decode("utf-8-sig"))))

    assert Upload.objects.get().counts == {
        "created": 1,
        "updated": 0,
        "duplicates": 0,
        "opted out": 0,
    }
    assert [(row[0], row[3]) for row in report[1:]] == [("3", "'=cmd()"), ("4", "<b>é")]
    assert "&lt;b&gt;é" in client.get(page).text
    assert "1 created, 2 refused" in client.get("/admin/notifier/upload/").text
    assert not UploadPart.objects.exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"PK\x03\x04....xl/workbook.xml", "Excel workbook"), ("name\nAnn\n", "names userId")],
)
def test_a_file_that_cannot_be_read_is_refused_on_the_form(content, words):
    assert words in post(staff_client(), USERS, content).text
    assert not Upload.objects.exists()


def test_a_named_encoding_is_used(api, workers):
    post(staff_client(), USERS, "userId,name\n1,Владимир\n".encode("cp1251"), encoding="cp1251")
    workers.step()

    assert api.get("/users/1")["attributes"] == {"name": "Владимир"}


def test_an_interrupted_import_resumes_with_exact_counts(api, workers, monkeypatch):
    def lose_the_database():
        raise OperationalError

    api.call("PUT", "/users/2", {})
    upload = queue("userId,locale\n1,\n2,\n3,?\n1,\n4,\n2,\n5,\n4,\n")
    on_batch(monkeypatch, 3, lose_the_database)
    workers.step()
    assert Upload.objects.get().state == "running"

    redis_client.client().flushall()
    Upload.objects.update(woken_at=Now() - timedelta(minutes=1))
    workers.step()

    upload.refresh_from_db()
    assert (upload.state, upload.starts, upload.refused) == ("finished", 2, 1)
    assert upload.counts == {"created": 3, "updated": 1, "duplicates": 3, "opted out": 0}
    assert [row.row for row in uploads.refused_rows(upload)] == [4]


def test_a_row_that_did_not_fit_stays_refused_when_an_import_resumes(api, workers, monkeypatch):
    def lose_the_database():
        raise OperationalError

    half = "x" * 9000
    api.call("PUT", "/users/1", {"attributes": {"a": half}})
    upload = queue(f"userId,a,b\n1,,{half}\n2,,\n1,short,\n3,,\n4,,\n")
    monkeypatch.setattr(background, "_REFUSALS_PER_STRETCH", 1)
    on_batch(monkeypatch, 3, lose_the_database)
    workers.step()
    Upload.objects.update(woken_at=Now() - timedelta(minutes=1))
    workers.step()

    upload.refresh_from_db()
    assert (upload.state, upload.starts, upload.refused) == ("finished", 2, 1)
    assert upload.counts == {"created": 3, "updated": 1, "duplicates": 0, "opted out": 0}
    assert [row[:2] for row in uploads.refused_rows(upload)] == [(2, "attributes")]
    assert api.get("/users/1")["attributes"] == {"a": "short"}


def test_stopping_keeps_what_was_saved_and_lets_the_next_upload_run(workers, monkeypatch):
    client, upload = staff_client("Marketing"), queue("userId\n1\n2\n3\n4\n5\n")
    queue("userId\n6\n")
    on_batch(monkeypatch, 2, lambda: client.post(f"/admin/notifier/upload/{upload.pk}/stop/"))
    workers.step()

    assert [u.state for u in Upload.objects.order_by("id")] == ["stopped", "finished"]
    assert {recipient.user_id for recipient in Recipient.objects.all()} == {"1", "2", "6"}


def test_an_upload_that_saves_nothing_or_keeps_dying_fails(workers):
    queue("userId,email\n1,nobody\n")
    Upload.objects.filter(pk=queue("userId\n1\n").pk).update(starts=background.MAX_STARTS)
    workers.step()

    refused, dying = Upload.objects.filter(state="failed").order_by("id")
    assert (refused.error, refused.refused) == ("Every row was refused.", 1)
    assert "interrupted" in dying.error


def test_reports_go_after_a_week_and_uploads_with_the_history(workers):
    queue("userId,email\n1,nobody\n")
    workers.step()
    for days, left in [(6, (1, 1)), (8, (0, 1)), (400, (0, 0))]:
        Upload.objects.update(ended_at=Now() - timedelta(days=days))
        uploads.prune_uploads()
        assert (RefusedRows.objects.count(), Upload.objects.count()) == left


def test_marketing_uploads_a_list_and_replaces_it_only_on_purpose(api, workers):
    client, (a, b) = staff_client("Marketing"), api.crowd(2)
    post(client, LISTS, f"userId\n{a}\n{b}\nstranger\n", target="vip")
    workers.step()
    assert api.get("/lists/vip")["size"] == 2

    assert "A list has this name" in post(client, LISTS, f"userId\n{a}\n", target="vip").text
    post(client, LISTS, f"userId\n{a}\n", target="vip", replace="on")
    workers.step()
    assert api.get("/lists/vip")["size"] == 1


@pytest.mark.parametrize("group", ["Support", "On-call", "Marketing"])
def test_only_those_who_may_can_upload_or_download(group):
    client, upload = staff_client(group), queue("userId\n1\n")

    assert post(client, USERS, "userId\n1\n").status_code == 403
    if group != "Marketing":
        assert post(client, LISTS, "userId\n1\n", target="a").status_code == 403
        assert client.get(f"/admin/notifier/upload/{upload.pk}/refused.csv").status_code == 403
