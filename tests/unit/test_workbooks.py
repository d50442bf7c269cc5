import io
from datetime import date, datetime, time
from zipfile import ZipFile

import pytest

from notifier.imports.files import cells, workbooks
from notifier.imports.files.rows import Unreadable
from tests.harness.workbooks import ods, xlsx
from tests.unit.test_tables import ROWS, read

TABLE = [
    ["User ID", "email", "First Name"],
    [1, "a@example.com", "José"],
    ["2", "b@example.com", " Zoë"],
]


def zipped(name, content):
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


SAME = {
    "xlsx": xlsx(Users=TABLE),
    "ods": ods(TABLE),
    "among other sheets": xlsx(Empty=[], Cover=[["Our users"]], Users=TABLE, Notes=[["None"]]),
    "beside a hidden copy": xlsx(Users=TABLE, Old=TABLE[:2], hidden=["Old"]),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_workbook_reads_as_its_csv_would(content):
    assert read(content) == ({2: ROWS[0], 3: ROWS[1]}, [])


def test_rows_keep_their_numbers_wherever_the_table_starts():
    rows, refused = read(xlsx(A={"C4": "userId", "D4": "a", "C5": 7, "D6": "no id", "C8": 8}))

    assert (rows, refused) == ({5: {"userId": "7"}, 8: {"userId": "8"}}, [(6, "userId")])


def test_typed_cells_become_the_text_that_they_show():
    values = {
        "8001": 8001.0,
        "919876543210": 919876543210,
        "0.3": 0.1 + 0.2,
        "true": True,
        "2027-03-14": date(2027, 3, 14),
        "2027-03-14 09:30:00": datetime.fromisoformat("2027-03-14T09:30"),
        "22:00": time(22),
        "007": "007",
        'a, "b"\nc': 'a, "b"\nc',
    }
    rows, _ = read(xlsx(A=[["userId", "a"], *([1, value] for value in values.values())]))

    assert [row["a"] for row in rows.values()] == list(values)


def test_an_id_whose_digits_were_lost_is_refused():
    rows, _ = read(xlsx(A=[["userId"], [1234567890123456789]]))

    with pytest.raises(ValueError, match="rounded"):
        cells.identifier(rows[2]["userId"])


UNREADABLE = {
    "two tables": (xlsx(India=TABLE, Kenya=TABLE), "“India” and “Kenya” both"),
    "no header": (xlsx(A=[["name"], ["Ann"]]), "names userId"),
    "empty": (xlsx(A=[]), "empty"),
    "cut short": (xlsx(A=TABLE)[:-100], "damaged"),
    "broken inside": (zipped("xl/workbook.xml", "<"), "damaged"),
    "an archive": (zipped("users.csv", "userId\n1\n"), "ZIP archive"),
    "opposite corners": (xlsx(A={"A1": "userId", "XFD1048576": 1}), "5,000,000 cells"),
    "far apart": (xlsx(A={"A1": "userId", "CA1000000": 1}), "5,000,000 cells"),
    "just too wide": (xlsx(A={"A1": "userId", "E1000001": 1}), "5,000,000 cells"),
    "repeated rows": (ods([["userId"] * 500], repeat=100_000), "5,000,000 cells"),
}


@pytest.mark.parametrize(("content", "words"), UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_workbook_is_refused_with_the_cause(content, words):
    with pytest.raises(Unreadable, match=words):
        read(content)


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1 << 20)

    with pytest.raises(Unreadable, match="1 MB once it is unpacked"):
        read(ods([["userId"], ["x" * (1 << 20)]]))
