"""Takes an erased person out of uploads' reports, which quote the rows that were refused."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from django.db import transaction
from django.db.models import QuerySet

from notifier.imports.files.rows import Refused
from notifier.models.uploads import RefusedRows, Tombstone, Upload
from notifier.people import mentions

# A report lists under this key the rows that could be about anyone.
_ANYONE = "*"


def index(rows: Iterable[Refused], owners: Mapping[int, str]) -> dict[str, list[int]]:
    """Index refused rows by the hashes of the names in them.

    `owners` has each readable row's user id.
    """
    found = defaultdict(list)
    for refused in rows:
        if refused.value:
            owner = {mentions.mark(owners[refused.row])} if refused.row in owners else set()
            for mark in mentions.marks_in(refused.value) | owner:
                found[mark].append(refused.row)
    return dict(found)


def forget(names: mentions.Names) -> None:
    marks = [*names.marks, _ANYONE]
    _redact(RefusedRows.objects.filter(marks__has_any_keys=marks), marks)
    names.redact(Upload.objects.all(), "name")


def catch_up(upload: Upload) -> None:
    """Redact the people who were erased after the upload, but before their row was reported."""
    since = Tombstone.objects.filter(erased_at__gte=upload.created_at)
    if marks := {mark for own in since.values_list("marks", flat=True) for mark in own}:
        _redact(upload.refused_rows.filter(marks__has_any_keys=list(marks)), marks)


@transaction.atomic
def _redact(stretches: QuerySet[RefusedRows], marks: Collection[str]) -> None:
    """Blank the quoted values under these hashes.

    Each row keeps its number and error, so the report adds up.
    """
    for pk in sorted(stretches.values_list("pk", flat=True)):
        for stretch in RefusedRows.objects.select_for_update().filter(pk=pk):
            rows, under = [Refused(*row) for row in stretch.rows], stretch.marks
            values = {r.row: r.value for r in rows}
            theirs = {
                row
                for mark in marks
                for row in under.get(mark, ())
                if not mentions.is_about_another(values[row], mark, marks)
            }
            stretch.rows = [
                r._replace(value=mentions.ERASED) if r.value and r.row in theirs else r
                for r in rows
            ]
            left = {mark: [row for row in own if row not in theirs] for mark, own in under.items()}
            stretch.marks = {mark: own for mark, own in left.items() if own}
            stretch.save(update_fields=["rows", "marks"])
