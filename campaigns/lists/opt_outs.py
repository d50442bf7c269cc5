"""Opts out the people of whom a list's rows say that they have left."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from django.db import transaction

from notifier.errors import Invalid
from notifier.imports.files.notes import name_rows
from notifier.imports.files.rows import RefusedCells, Row, Unreadable
from notifier.imports.loading import consent, ids, leavers, opt_outs
from notifier.templating import categories
from notifier.validation.storable import make_storable


class OptOuts:
    def __init__(self, key: str, author: str) -> None:
        self._source = make_storable(f"list {key} ({author})")
        self._can_be_stopped = cache(categories.names)
        self._waiting: list[leavers.Leaver] = []
        self.count = 0

    def save_from(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Pass on the rows that have not been refused, and save the opt-outs of all.

        An ambiguous cell refuses the whole list, once every row has been read. Neither keeping nor
        dropping its person would be safe, since a list may be one to send to or to leave out.
        """
        first: tuple[int, Invalid] | None = None
        faults = 0
        for row in rows:
            if (said := consent.read(row[1])) and (fault := self._take(row[1], said)):
                first, faults = first or (row[0], fault), faults + 1
            if type(row[1]) is not RefusedCells:
                yield row
        self._save()
        if first:
            number, fault = first
            place = f"{name_rows([number], faults)}, {str(fault.field)[:100]}"
            detail = f"The list was not changed. {place}: {fault.detail}"
            raise Unreadable(detail)

    def _take(self, cells: dict[str, Any], said: consent.Consent) -> Invalid | None:
        """Queue a row's opt-outs, and return its fault if it has one."""
        if said.opt_outs or said.presumed:
            self._waiting.append(leavers.from_row(cells, said.opt_outs, said.presumed))
            if len(self._waiting) == ids.BATCH_ROWS:
                self._save()
        try:
            opt_outs.checked(said.opt_outs, self._can_be_stopped())
        except ValueError as error:
            return Invalid("optOut", str(error))
        return said.fault

    def _save(self) -> None:
        if self._waiting:
            with transaction.atomic():
                self.count += leavers.save(self._waiting, self._source)
            self._waiting = []
