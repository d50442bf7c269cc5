import io
import re
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
ODS = "application/vnd.oasis.opendocument.spreadsheet"
_OPEN_DOCUMENT = "urn:oasis:names:tc:opendocument:xmlns"


def xlsx(*, hidden=(), hidden_rows=(), merged=(), **sheets):
    """Each sheet is a list of rows, or a dict of values by cell."""
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, content in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for item in content:
            if isinstance(content, dict):
                sheet[item] = content[item]
            else:
                sheet.append(item)
        for row in hidden_rows:
            sheet.row_dimensions[row].hidden = True
        for cells in merged:
            sheet.merge_cells(cells)
    workbook.save(file)
    return file.getvalue()


def rewritten(workbook, old, new):
    """The workbook with some of its XML replaced, as only another program would write it."""
    file, count = io.BytesIO(), 0
    with ZipFile(io.BytesIO(workbook)) as source, ZipFile(file, "w") as target:
        for name in source.namelist():
            text, found = re.subn(old, new, source.read(name).decode(), count=1)
            target.writestr(name, text)
            count += found
    assert count == 1
    return file.getvalue()


def ods(rows, *, repeat=1):
    """One sheet, padded to its edges as LibreOffice does. Each row stands `repeat` times."""

    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    def row(values, times):
        padding = f'<table:table-cell table:number-columns-repeated="{1024 - len(values)}"/>'
        cells = "".join(map(cell, values)) + padding
        return f'<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>'

    spaces = " ".join(f'xmlns:{n}="{_OPEN_DOCUMENT}:{n}:1.0"' for n in ("office", "table", "text"))
    table = "".join(row(values, repeat) for values in rows) + row([], 1_048_000)
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        archive.writestr("mimetype", ODS)
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet1">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
            ZIP_DEFLATED,
        )
    return file.getvalue()
