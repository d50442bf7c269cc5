"""Each way in takes each kind of file, and says what is wrong with it."""

import io

import pytest
from django.core.management import call_command

from notifier.models import Recipient
from tests.harness.staff import staff_client
from tests.harness.workbooks import ODS, XLSX, ods, xlsx
from tests.integration.test_uploads import USERS, post


@pytest.mark.parametrize(("save", "media_type"), [(lambda rows: xlsx(A=rows), XLSX), (ods, ODS)])
def test_a_workbook_comes_by_api_command_or_upload(api, workers, tmp_path, save, media_type):
    def send(method, path, *user_ids):
        content = save([["userId"], *([user_id] for user_id in user_ids)])
        return api.call(method, path, raw=content, content_type=media_type)

    send("POST", "/users/import", 8001)
    (file := tmp_path / "users").write_bytes(save([["userId"], [8002]]))
    call_command("import_users", file, stdout=io.StringIO())
    post(staff_client(), USERS, save([["userId"], [8003]]))
    workers.step()

    assert {person.user_id for person in Recipient.objects.all()} == {"8001", "8002", "8003"}
    assert send("PUT", "/lists/a", 8001, 8003)["size"] == 2


@pytest.mark.parametrize(
    ("charset", "codec"), [("UTF-8", "cp1252"), ("ISO-8859-1", "utf-8"), ("cp850", "cp850")]
)
def test_only_a_charset_that_is_no_clients_default_is_believed(api, charset, codec):
    content = "userId,name\n1,Jürgen Müller\n".encode(codec)
    api.call("POST", "/users/import", raw=content, content_type=f"text/csv; charset={charset}")

    assert api.get("/users/1")["attributes"] == {"name": "Jürgen Müller"}


def test_a_list_of_ids_saved_as_decimals_is_told_so_row_by_row(api):
    api.call("PUT", "/users/8001", {})
    file = "userId\n8001.0\n8002.0\n"
    problem = api.request("PUT", "/lists/a", raw=file, content_type="text/csv").json()

    cause = "This id was saved as a decimal number. Format the column as text."
    assert problem["detail"] == (
        "Every row was refused, so the list was not changed. "
        f"Row 2 (8001.0): {cause} Row 3 (8002.0): {cause}"
    )
