"""The overview as a CSV file for a spreadsheet, with the rows of `GET /stats`."""

from datetime import date

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from notifier.api import stats
from notifier.imports.files.reports import csv_line
from notifier.stats.reports import Selection


def as_csv(selection: Selection, by: list[str]) -> HttpResponse:
    documents = stats.documents(selection, by)
    figures = [name for name in stats.field_names(by) if name not in ("day", "failures")]
    reasons = sorted({reason for document in documents for reason in document["failures"]})
    lines = [csv_line(["day", *figures, *(f"failures.{reason}" for reason in reasons)])]
    for document in documents:
        # Given as a date, it is not guarded as text.
        day = date.fromisoformat(document["day"])
        failures = (document["failures"].get(reason, 0) for reason in reasons)
        lines.append(csv_line([day, *map(document.get, figures), *failures]))
    filename = f"overview-{selection.first}-to-{selection.last}.csv"
    return HttpResponse(
        # The mark makes Excel read the file as UTF-8.
        "\ufeff" + "".join(lines),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename) or ""},
    )
