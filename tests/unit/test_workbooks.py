import io
from datetime import date, datetime, time
from zipfile import ZipFile

import pytest

from notifier.imports.files import cells, workbooks
from notifier.imports.files.rows import Unreadable
from notifier.imports.files.tables import Table
from notifier.imports.loading import people, suppressed
from tests.harness.workbooks import ods, rewritten, xlsx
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


def opt_outs(cell, **options):
    return xlsx(A=[["userId", "optOut"], [1, cell], [2]], **options)


def saved_as(result, kind="n"):
    return rewritten(opt_outs("=C2"), '<c r="B2">.*?</c>', f'<c r="B2" t="{kind}">{result}</c>')


def ods_with(cell, row="<table:table-row>"):
    second = '<table:table-row[^>]*>(<table:table-cell[^>]*value="1">.*?</table:table-cell>)'
    return rewritten(ods([["userId", "optOut"], [1], [2]]), second, rf"{row}\1{cell}")


TEXT = 'office:value-type="string"'
MISLEADING = {
    "merged": (opt_outs("marketing", merged=["B2:B3"]), "B2 is merged"),
    "an error": (opt_outs("#REF!"), "B2 holds #REF!"),
    "a formula's error": (saved_as("<f>C2</f><v>#VALUE!</v>", "e"), "B2 holds #VALUE!"),
    "no result": (opt_outs("=C2"), "B2 is a formula with no saved result"),
    "a shared formula": (saved_as('<f t="shared" si="0"/>'), "B2 is a formula"),
    "0 for a result": (saved_as("<f>C2</f><v>0</v>"), "B2 is a formula"),
    "in the header": (xlsx(A=[["userId", '="optOut"'], [1, "*"]]), "B1 is a formula"),
    "further in": (
        xlsx(
            Cover=[["=1"]],
            A={"Z1": "Two\nlines", "Z3": "userId", "AA3": "optOut", "Z4": 1, "AA4": "#NAME?"},
        ),
        "AA4 holds #NAME",
    ),
    "ods, merged": (
        ods_with(
            f'<table:table-cell table:number-rows-spanned="2" {TEXT}><text:p>*</text:p>'
            "</table:table-cell>"
        ),
        "B2 is merged",
    ),
    "ods, an error": (
        ods_with(
            f'<table:table-cell {TEXT} office:string-value="" calcext:value-type="error">'
            "<text:p>#REF!</text:p></table:table-cell>"
        ),
        "B2 holds #REF!",
    ),
    "ods, no result": (
        ods_with('<table:table-cell table:formula="of:=[.C2]"/>'),
        "B2 is a formula",
    ),
}


@pytest.mark.parametrize(("content", "words"), MISLEADING.values(), ids=MISLEADING)
def test_a_cell_that_would_pass_for_empty_refuses_the_file(content, words):
    with pytest.raises(Unreadable, match=f"^Cell {words}"):
        read(content)


HARMLESS = {
    "a saved result": (saved_as("<f>C2</f><v>marketing</v>", "str"), "marketing"),
    "a result of empty text": (saved_as("<f>C2</f><v></v>", "str"), None),
    "a lookup that found nothing": (opt_outs("#N/A"), None),
    "empty and merged": (opt_outs(None, merged=["B2:B3"]), None),
    "merged sideways": (opt_outs("*", merged=["B2:C2"]), "*"),
    "outside the table": (
        xlsx(A=[["=TODAY()", "Users"], [], ["userId"], [1, "#REF!"], [2]], merged=["B1:B2"]),
        None,
    ),
}


@pytest.mark.parametrize(("content", "expected"), HARMLESS.values(), ids=HARMLESS)
def test_a_cell_that_hides_nothing_is_read(content, expected):
    rows, refused = read(content)

    assert ([row.get("optOut") for row in rows.values()], refused) == ([expected, None], [])


def test_an_error_in_a_column_that_is_not_read_does_not_matter():
    content = xlsx(A=[["email", "rate"], ["a@example.com", "#DIV/0!"]])

    assert dict(Table(io.BytesIO(content), suppressed.COLUMNS, pytest.fail)) == {
        2: {"email": "a@example.com"}
    }


@pytest.mark.parametrize(
    "content",
    [
        opt_outs(None, hidden_rows=[2, 9]),
        ods_with("", '<table:table-row table:visibility="filter">'),
    ],
    ids=["xlsx", "ods"],
)
def test_hidden_rows_of_users_are_read_and_named(content):
    table = Table(io.BytesIO(content), people.COLUMNS, pytest.fail)

    assert list(dict(table)) == [2, 3]
    assert table.notes == ["Row 2: Hidden or filtered out, and read like the others."]
