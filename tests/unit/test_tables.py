import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from notifier.imports.files import reports
from notifier.imports.files.rows import MAX_ROW_CHARACTERS, Unreadable
from notifier.imports.files.tables import Table
from notifier.imports.loading import people

CLEAN = "userId,email,first_name\n1,a@example.com,José\n2,b@example.com,Zoë\n"
ROWS = [
    {"userId": "1", "email": "a@example.com", "first_name": "José"},
    {"userId": "2", "email": "b@example.com", "first_name": "Zoë"},
]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def read(content, **options):
    """The rows by number, and the refused ones as (row, field)."""
    file, refused = io.BytesIO(content.encode() if isinstance(content, str) else content), []
    rows = dict(Table(file, people.COLUMNS, refused.append, **options))
    return rows, [row[:2] for row in refused]


SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded pipes": CLEAN.replace(",", " | "),
    "sep line": "sep=^\n" + CLEAN.replace(",", "^"),
    "spaced headings": CLEAN.replace("userId,email,first_name", "User ID,E-Mail,First Name"),
    "shouted headings": CLEAN.replace("userId,email,first_name", "USER_ID,EMAIL,FIRST_NAME"),
    "title rows": 'Users, "all,,\nUser ID,9\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "index column": ",userId,email,first_name\n0,1,a@example.com,José\n1,2,b@example.com,Zoë\n",
    "all quoted": "".join('"' + line.replace(",", '" , "') + '"\n' for line in CLEAN.split()),
    "text formulas": CLEAN.replace("\n1,", '\n="1",'),
    "two files joined": CLEAN.replace("\n2", "\n\ufeffuserId,email,first_name\n2"),
    **{
        codec: CLEAN.encode(codec)
        for codec in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac-roman")
    },
    "JSON Lines": JSON_LINES,
    "JSON Lines from PowerShell": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "JSON with other keys": JSON_LINES.replace("userId", "user_id"),
    "JSON array": json.dumps(ROWS, indent=2),
    "JSON array in a fence": f"```json\n// users\n{json.dumps(ROWS, indent=2)}\n```\n",
    "JSON array with a byte-order mark": "\ufeff" + json.dumps(ROWS),
    "JSON from jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_reads_the_same_however_it_was_saved(content):
    rows, refused = read(content)

    assert (list(rows.values()), refused) == (ROWS, [])


def test_rows_are_numbered_as_a_spreadsheet_shows_them():
    rows, _ = read('Title\n\nuserId,note\n1,"two\r\nlines, ""quoted"""\n\n2,5" nail\n3\n')

    assert rows == {
        4: {"userId": "1", "note": 'two\nlines, "quoted"'},
        6: {"userId": "2", "note": '5" nail'},
        7: {"userId": "3"},
    }


@pytest.mark.parametrize(
    ("row", "field"),
    [
        (b'2,"never closed', ""),
        (b"2,one,too many", ""),
        (b"2;other separator", ""),
        (b",no id", "userId"),
        (b"NULL,no id", "userId"),
        (b"2,Al\0ex", "name"),
        (b"2," + b"x" * MAX_ROW_CHARACTERS * 2, ""),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_broken_row_costs_no_other(row, field):
    rows, refused = read("userId,name\n1,Zoë\n".encode() + row + '\n3,"Chloé"\n'.encode())

    assert ({n: r["name"] for n, r in rows.items()}, refused) == (
        {2: "Zoë", 4: "Chloé"},
        [(3, field)],
    )


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ('{"userId": 2', ""),
        ("[2]", ""),
        ('{"userId": 2, "a": "\\u0000"}', "a"),
        ('{"userId": 2, "a": {"b": "\\ud800"}}', "a.b"),
        ('{"userId": 2, "a": 1e999}', "a"),
        ('{"userId": 2, "a": [-Infinity]}', "a[0]"),
        ('{"userId": 2, "a": ' + "[" * 16 + "]" * 16 + "}", "a" + "[0]" * 15),
        ('{"userId": 2, "user_id": 3}', "userId"),
        ('{"userId": 2, "a": ' + "[" * 5000, ""),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_json_line_costs_no_other(line, field):
    rows, refused = read(f'{{"userId": 1}}\n{line}\n{{"userId": 3}}\n')

    assert (list(rows), refused) == ([1, 3], [(2, field)])


@pytest.mark.parametrize(
    "value",
    [2**64, -(2**63) - 1, 10**30, 0.1, [[]] * 20, json.loads("[" * 15 + "]" * 15), "\\u0000"],
)
def test_a_json_value_is_read_exactly(value):
    rows, _ = read(json.dumps({"userId": 1, "a": value, "empty": float("nan")}))

    assert repr(rows) == repr({1: {"userId": 1, "a": value}})


def test_a_row_of_totals_is_not_a_person():
    assert read("userId,points\n1,5\nTotal,5\n")[1] == [(3, "")]


@pytest.mark.parametrize("text", ["é" * 500, "a" + "田" * 500, "🏏" * 500], ids=len)
def test_utf8_without_spaces_is_still_utf8(text):
    assert read(f"userId,note\n1,{text}\n")[0][2]["note"] == text


def test_an_accent_far_down_decides_the_encoding():
    rows, _ = read(
        (f"userId,name\n{f'1,{chr(97) * 999}{chr(10)}' * 2000}2,José\n").encode("cp1252")
    )

    assert rows[2002]["name"] == "José"


@pytest.mark.parametrize(
    ("name", "codec"), [("Владимир", "cp1251"), ("Michał", "cp1250"), ("田中太郎", "cp932")]
)
def test_another_encoding_is_detected_and_named(name, codec):
    table = Table(io.BytesIO(f"userId,name\n1,{name}\n".encode(codec)), people.COLUMNS, pytest.fail)

    assert dict(table)[2]["name"] == name
    assert table.notes == [f"The file is not UTF-8, and was read as {codec}."]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("names", "codec"),
    [
        (["田中太郎", "佐藤花子", "鈴木一郎", "高橋美咲"], "cp932"),
        (["김민준", "이서연", "박지훈", "최수빈"], "cp949"),
        (["Владимир", "Ольга", "Сергей", "Наталья"], "cp1251"),
    ],
    ids=["Japanese", "Korean", "Russian"],
)
def test_rows_of_ascii_do_not_drown_the_names_below_them(names, codec, line_end):
    column = ["John Smith"] * 2000 + names * 25
    lines = [f"{n},user{n}@example.com,{name}" for n, name in enumerate(column)]
    rows, _ = read(line_end.join(["userId,email,name", *lines]).encode(codec))

    assert [row["name"] for row in rows.values()] == column


def test_a_named_encoding_is_used_and_a_row_in_another_costs_no_other():
    rows, refused = read("userId,name\n1,Zoë\n".encode() + b"2,Jos\xe9\n", encoding="utf-8")

    assert (rows, refused) == ({2: {"userId": "1", "name": "Zoë"}}, [(3, "name")])


@pytest.mark.parametrize("name", ["klingon", "rot13", "a\0"])
def test_an_unknown_encoding_is_named(name):
    with pytest.raises(Unreadable, match="No encoding is called"):
        read(CLEAN, encoding=name)


@pytest.mark.parametrize("count", [1, 500])
def test_utf8_that_holds_the_replacement_character_is_utf8(count):
    rows, refused = read("userId,name\n" + "z,Jos\ufffd\n" * count)

    assert ([row["name"] for row in rows.values()], refused) == (["Jos\ufffd"] * count, [])


@pytest.mark.parametrize(
    ("typed", "name"),
    [('"Bob" Smith', '"Bob" Smith'), ('"Say "hi" now"', '"Say "hi" now"'), (' "A, B" ', "A, B")],
)
def test_quotes_as_people_type_them(typed, name):
    rows, _ = read(f'userId,name,city\n1,{typed},"Pune, IN"\n')

    assert rows == {2: {"userId": "1", "name": name, "city": "Pune, IN"}}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        ("userId,email\n,\n", "no rows"),
        ("[]", "no rows"),
        ('userId,"email\n1,a@example.com\n', "header cannot be read"),
        ('"userId,email"\n"1,a@example.com"\n', "quoted as one cell"),
        ("id,email\n1,a@example.com\n", "names userId"),
        ("userId,email,Email\n1,,\n", "2 columns are called email"),
        (b"PK\x03\x04\x14\x00[Content_Types].xml", r"Excel workbook \(.xlsx\)"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"Excel workbook \(.xls\)"),
        (gzip.compress(CLEAN.encode(), mtime=0), "compressed"),
        ("<html><table>", "HTML"),
        (bytes(range(256)), "not text"),
    ],
)
def test_an_unreadable_file_is_named_for_what_it_is(content, words):
    with pytest.raises(Unreadable, match=words):
        read(content)


@settings(deadline=None)
@given(
    st.lists(st.text('ab,;"\n\t é'), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(notes, separator, quoting):
    file = io.StringIO()
    lines = [("note", "userId", "copy"), *((note, n, note) for n, note in enumerate(notes))]
    csv.writer(file, delimiter=separator, quoting=quoting).writerows(lines)
    rows, refused = read(file.getvalue())

    assert [(row.get("note", ""), row.get("copy", "")) for row in rows.values()] == [
        (note.strip(), note.strip()) for note in notes
    ]
    assert not refused


@pytest.mark.parametrize("text", ["=1+1", "+12025550143", "-1", "@a", " =1", "\tx", "007"])
def test_text_in_a_report_stays_text(text):
    assert reports.csv_line([7, text]) == f'7,"\'{text}"\r\n'
